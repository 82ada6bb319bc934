"""JavaScript and TypeScript."""

import pytest


@pytest.mark.parametrize("extension", ["js", "ts"])
def test_imports_aliases_and_re_exports(project, extension):
    text = """
        == lib/fees.EXT
        export function total() {}
        == lib/other.EXT
        export function total() {}
        total()
        == lib/index.EXT
        export { total as grand } from './fees.js'  <- import
        export * from './fees'
        export * as fees from './fees'
        == a.EXT
        import { total as sum } from './lib/fees'  <- import
        import { grand } from './lib'  <- import
        import * as lib from './lib'
        import { total } from './lib/other'
        sum()  <- call
        grand()  <- call
        lib.total()  <- call
        lib.fees.total()  <- call
        total()
        const later = await import('./lib/fees')
        later.total()  <- call
        == b.EXT
        import { total } from 'lodash'
        total()
        """
    project.check(f"lib/fees.{extension}:1", text.replace("EXT", extension))


def test_a_barrel_whose_files_import_from_it(project):
    project.check(
        "total",
        """
        == all.ts
        export * from './a'
        export * from './fees'
        export * from './z'
        == a.ts
        import { total } from './all'  <- import
        total()  <- call
        == fees.ts
        export function total() {}
        == z.ts
        import { total } from './all'  <- import
        total()  <- call
        """,
    )


def test_a_default_export_under_any_name(project):
    project.check(
        "total",
        """
        == fees.js
        export default function total() {}
        == index.js
        export { default as grand } from './fees'  <- import
        == a.js
        import sum from './fees'  <- import
        import { grand } from './index'  <- import
        sum()  <- call
        grand()  <- call
        """,
    )


def test_commonjs(project):
    project.check(
        "total",
        """
        == fees.js
        function total() {}
        module.exports = {
          total,  <- use
          grand: total,  <- use
        }
        exports.whole = total  <- use
        == a.js
        const { total: sum } = require('./fees')  <- import
        const fees = require('./fees')
        sum()  <- call
        fees.total()  <- call
        fees.grand()  <- call
        fees.whole()  <- call
        require('./fees').total()  <- call
        require('fs').total()
        """,
    )


def test_scopes_comments_and_strings(project):
    project.check(
        "a.js:1",
        """
        == a.js
        function total() {}
        // total()
        /** {@link total} */
        const text = 'total()'
        const shown = `total ${text}`
        const computed = `${total()}`  <- call
        function parameter(total) { total() }
        function pattern({ total }) { total() }
        function hoisted(flag) { if (flag) { var total = 1 }; return total }
        const arrow = total => total()
        { const total = 1; total }
        try {} catch (total) { total }
        const named = { total: 1 }
        const short = { total }  <- use
        """,
    )


def test_constructed_receivers(project):
    project.check(
        "Cart.total",
        """
        == cart.js
        export class Cart {
          total() {}
          twice() { return [1].map(() => this.total()) }  <- call
        }
        export class Order { total() { this.total() } }
        class Gift extends Cart {
          total() {  <- inherit
            super.total()  <- call
          }
        }
        == use.js
        import { Cart, Order } from './cart'
        const cart = new Cart()
        cart?.total()  <- call
        new Order().total()
        let later
        later = new Cart()
        later.total()  <- call
        class Till {
          order = new Order()
          constructor() { this.cart = new Cart() }
          ring(thing) {
            this.cart.total()  <- call
            this.order.total()
            thing.total()  <- call?
          }
        }
        """,
    )


def test_declared_receivers(project):
    project.check(
        "Cart.total",
        """
        == cart.ts
        export interface Priced {
          total(): number  <- inherit?
        }
        export class Cart implements Priced { total() { return 1 } }
        export class Order { total() { return 1 } }
        export async function load(): Promise<Cart> {}
        == use.ts
        import { load, type Cart, Order, Priced } from './cart'
        type Basket = Cart
        async function use<T extends Cart>(a: Cart | null, b: Order, c: Basket[], d: Priced, e: any, f: T) {
          a!.total()  <- call
          b.total()
          c.map(item => item.total())  <- call
          d.total()  <- call?
          e.total();  <- call?
          (e as Cart).total()  <- call
          f.total();  <- call
          (await load()).total()  <- call
        }
        class Till {
          constructor(private cart: Cart, private order: Order) {}
          ring({ cart }: { cart: Cart }) {
            this.cart.total()  <- call
            this.order.total()
            cart.total()  <- call
          }
        }
        """,
    )


def test_types_through_path_aliases_and_workspaces(project):
    project.check(
        "Cart",
        """
        == tsconfig.json
        { // A comment, and a trailing comma.
          "compilerOptions": { "paths": { "@/*": ["packages/core/src/*"], } } }
        == packages/core/package.json
        { "name": "@shop/core", "exports": { ".": "./dist/index.js" } }
        == packages/core/src/index.ts
        export type { Cart } from './cart'  <- import
        == packages/core/src/cart.ts
        export interface Cart {}
        == app/a.ts
        import type { Cart } from '@shop/core'  <- import
        import * as core from '@/cart'
        interface Gift extends Cart {}  <- inherit
        class Box implements core.Cart {}  <- inherit
        let carts: Array<Cart>  <- use
        function generic<Cart>(cart: Cart) {}
        """,
    )


def test_components(project):
    project.check(
        "Badge",
        """
        == Badge.tsx
        export const Badge = () => <b>Badge</b>
        == Page.jsx
        import { Badge } from './Badge'  <- import
        const page = <Badge />  <- call
        == Page.vue
        <script setup lang="ts">
        import { Badge } from './Badge'  <- import
        Badge()  <- call
        </script>
        """,
    )


def test_functions_that_are_added_to_an_object(project):
    project.check(
        "a.js:2",
        """
        == a.js
        function Cart() {}
        Cart.prototype.total = function () {}
        Cart.prototype.twice = function () { this.total() }  <- call
        function Order() {}
        Order.prototype.total = function () {}
        new Cart().total()  <- call
        new Order().total()
        """,
    )
    project.clear()
    project.check(
        "a.ts:5",
        """
        == a.ts
        export interface Till {
          ring: () => void  <- inherit?
        }
        const made = {} as Till
        made.ring = () => {}
        == b.ts
        import type { Till } from './a'
        export const use = (till: Till) => till.ring()  <- call?
        """,
    )


def test_a_field_of_an_interface(project):
    project.check(
        "Store.dispatch",
        """
        == a.ts
        interface Store { dispatch: () => void }
        interface Other { dispatch: () => void }
        function make(dispatch: () => void) {
          return {
            dispatch,  <- inherit
          } as Store
        }
        function use(store: Store, other: Other) {
          const { dispatch } = store  <- use
          store.dispatch()  <- call
          other.dispatch()
        }
        """,
    )
    assert project.refs("a.ts:1:19")["definitions"][0]["symbol"] == "Store.dispatch"


def test_a_declared_type_without_the_member_rules_a_use_out(project):
    project.check(
        "Cart.total",
        """
        == a.ts
        class Base {}
        class Cart extends Base { total() {} }
        interface Report {}
        interface Maker { (): Report }
        function use(base: Base, make: Maker) {
          if (base instanceof Cart) base.total()  <- call?
          make().total()
        }
        """,
    )


def test_namespaces_and_a_method_that_is_replaced(project):
    project.check(
        "a.ts:3",
        """
        == a.ts
        namespace Shop {
          export class Cart {
            total() {}
            mute() {
              this.total = () => {}  <- inherit
            }
          }
        }
        new Shop.Cart().total()  <- call
        """,
    )


@pytest.mark.parametrize(("field", "mark"), [("() => number", "<- use?"), ("number", "")])
def test_an_unresolved_read_means_a_method_unless_a_field_of_data_has_its_name(project, field, mark):
    project.check(
        "Store.state",
        f"""
        == a.ts
        interface Store {{ state(): number }}
        interface Other {{ state: {field} }}
        const wrap = store => ({{ state: store.state }})  {mark}
        """,
    )
