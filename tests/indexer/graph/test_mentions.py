"""Schemas, and uses in the files that the graph does not understand."""

import pytest


def test_a_name_in_a_template_or_any_other_unresolved_file_is_a_possible_reference(project):
    project.check(
        "Cart.total",
        """
        == cart.py
        class Cart:
            def total(self): ...
        == cart.html
        <p>{{ cart.total }}</p>  <- use?
        <p>{{ cart.subtotal }}</p>
        == mail.j2
        {{ cart.total() }}  <- use?
        == cart.blade.php
        {{ $cart->total() }}  <- use?
        == docs/mail.txt
        * {{ cart.total }}  <- use?
        == jobs.yaml
        # total
        run: cart.Cart.total  <- use?
        == README.md
        total
        == cart.css
        .total {}
        """,
    )


def test_an_inline_template_has_possible_references(project):
    project.check(
        "Cart.total",
        """
        == cart.ts
        @Component({ template: `<p>{{ total() }}</p>` })  <- use?
        class Cart { total() {} }
        """,
    )


SCHEMAS = {
    "Website": """
        == schema.prisma
        model Website {
          id String @id
        }
        // A Website has events.
        model Event {
          site Website  <- use?
        }
        == sites.ts
        import { Website } from '@prisma/client'  <- use?
        const website = await prisma.website.findMany()  <- use?
        show(row.website.name)
        """,
    "schema.graphql:2": """
        == schema.graphql
        type Query {
          allSites: [Site]
        }
        == sites.js
        gql`{ allSites { id } }`  <- use?
        == sites.py
        def resolve_all_sites(): ...  <- use?
        """,
    "Shop.GetCart": """
        == shop.proto
        service Shop { rpc GetCart(Id) returns (Cart); }
        == client.js
        client.getCart(id)  <- use?
        """,
    "aws_s3_bucket.logs": """
        == main.tf
        resource "aws_s3_bucket" "logs" {}
        resource "aws_iam_role" "logs" {
          bucket = aws_s3_bucket.logs.id  <- use?
          role = aws_iam_role.logs.id
        }
        """,
    "orders": """
        == schema.sql
        CREATE TABLE orders (id int);
        == report.py
        run("SELECT * FROM ORDERS")  <- use?
        """,
}


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_has_definitions_that_any_language_may_use(project, name):
    project.check(name, SCHEMAS[name])
