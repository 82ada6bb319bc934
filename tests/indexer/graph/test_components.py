"""The markup of Vue, Svelte and Astro, and components that are files."""


def test_vue_markup_uses_the_names_of_script_setup(project):
    project.check(
        "showPrice",
        """
        == money.ts
        export function showPrice(n: number) {}
        == Cart.vue
        <template>
          <p>é {{ showPrice(3) }}</p>  <- call
          <p>showPrice</p>
          <!-- {{ showPrice(3) }} -->
          <b @click="showPrice" />  <- use
          <b @click="n = 1; showPrice(n)" />  <- call
          <b :class="{ wide, red: showPrice(1) }" />  <- call
          <b v-for="(row, i) of showPrice(1)" />  <- call
          <b v-for="showPrice in rows">{{ showPrice }}</b>
          <b v-for="{ a: showPrice } in showPrice.rows" />  <- use
          <Row #default="{ row: showPrice }">{{ showPrice(1) }}</Row>
          <Row :show-price />  <- use
          <Row :show-price="1" title="showPrice" />
          <p>{{
            showPrice(4)  <- call
          }}</p>
          <p>{{ showPrice( }}</p>  <- use?
        </template>
        <script setup lang="ts">
        import { showPrice } from '@/money'  <- import
        </script>
        <style>a { color: v-bind(showPrice) }</style>  <- use
        == Pug.vue
        <template lang="pug">
        p(@click="showPrice")  <- use?
        </template>
        """,
    )


def test_vue_options_are_one_instance_for_this_and_the_template(project):
    project.check(
        "mixin.js:2",
        """
        == mixin.js
        export default {
          methods: { addOne() {} },
          mounted() { this.addOne() },  <- call
        }
        == Cart.vue
        <template><b @click="addOne" /></template>  <- use
        <script>
        import counting from './mixin'
        export default defineComponent({
          mixins: [counting],
          computed: { next() { return this.addOne() } },  <- call
          watch: { n: { handler() { this.addOne() } } },  <- call
        })
        </script>
        == Own.vue
        <template><b @click="addOne" /></template>
        <script>
        export default { methods: { addOne() {} } }
        </script>
        == Global.vue
        <template><b @click="addOne()" /></template>  <- call?
        """,
    )


def test_a_function_that_vue_options_pass_on_is_used_by_the_template(project):
    project.check(
        "showPrice",
        """
        == Cart.vue
        <template>{{ showPrice(3) }}</template>  <- call
        <script>
        function showPrice() {}
        export default { methods: { showPrice } }  <- use
        </script>
        """,
    )


def test_svelte_markup_uses_the_names_of_the_script(project):
    project.check(
        "price",
        """
        == Cart.svelte
        <script>
        function price() {}
        $price  <- use
        </script>
        <p>price</p>
        <p>{price(3)}</p>  <- call
        <p>{$price}</p>  <- use
        <b on:click={price} />  <- use
        <b onclick={() => price(1)} />  <- call
        <b {price} />  <- use
        <b {...price} />  <- use
        <b title="a {price(1)}" />  <- call
        <b use:price />  <- use
        <b class:price />  <- use
        <b price="1" />
        {#if price(1)}  <- call
        {:else if price}  <- use
        {/if}
        {#each rows as price}{price}{/each}
        {#each price as row, i}{/each}  <- use
        {#each rows as row (price(row))}  <- call
        {@const n = price(1)}  <- call
        {/each}
        {#await load() then price}{price}{/await}
        {@html price(1)}  <- call
        {@render row(price, 1)}  <- use
        <b {@attach price(1)} />  <- use?
        {@debug price}  <- use
        """,
    )


def test_astro_markup_uses_the_names_of_the_front_matter(project):
    project.check(
        "price",
        """
        == Cart.astro
        ---
        function price() {}
        ---
        <p>{price(1)}</p>  <- call
        <p title={price}>price</p>  <- use
        {rows.map(row => price(row) && <b />)}  <- use?
        """,
    )


def test_a_file_is_a_component_through_imports_and_reexports(project):
    project.check(
        "UserCard",
        """
        == ui/user-card.vue
        <template><p /></template>
        == ui/index.ts
        export { default as Card } from './user-card.vue'  <- import
        == routes.ts
        const page = () => import('./ui/user-card.vue')  <- import
        == Setup.vue
        <script setup>
        import { Card } from './ui'  <- import
        </script>
        <template>
          <Card />  <- call
        </template>
        == Options.vue
        <template>
          <person-tile>  <- call
          </person-tile>  <- use
        </template>
        <script>
        import PersonTile from './ui/user-card'  <- import
        export default { components: { PersonTile } }  <- use
        </script>
        == Global.vue
        <template><user-card /></template>  <- call?
        == Library.vue
        <script setup>import UserCard from 'library'</script>
        <template><UserCard /></template>
        == page.html
        <user-card></user-card>  <- use?
        """,
    )


def test_a_native_tag_is_not_the_component_of_its_name(project):
    project.check(
        "Button",
        """
        == src/lib/Button.svelte
        <button />
        == src/Page.svelte
        <script>import Button from '$lib/Button.svelte'</script>  <- import
        <Button />  <- call
        <button />
        == Page.vue
        <template><button /></template>
        """,
    )
