"""The languages whose imports are not followed, and PHP."""

import pytest

from indexer.graph.languages import LANGUAGE_RULES
from indexer.parsing.grammars import QUERY_FOLDER

# In each, line 1 or 2 defines `total`, and the last two lines hold a comment and a call.
SAMPLES = {
    "a.sh": "total() { :; }\n# total\ntotal 1",
    "a.c": "int total(void) { return 1; }\n// total()\nint twice(void) { return total(); }",
    "a.cpp": "struct Cart { int total() { return 1; } };\n// total()\nint twice(Cart &c) { return c.total(); }",
    "a.cu": "__device__ int total() { return 1; }\n// total()\n__global__ void twice() { total(); }",
    "a.cs": "class Cart { int total() { return 1; }\n// total()\nint Twice(Cart c) { return c.total(); } }",
    "a.ex": "defmodule Cart do\ndef total(a), do: a\n# total(1)\ndef twice(a), do: total(a) end",
    "a.hs": "total :: Int -> Int\ntotal a = a\n-- total 1\ntwice a = total a",
    "a.kt": "fun total(): Int = 1\n// total()\nfun twice(): Int = total()",
    "a.lua": "function total() end\n-- total()\ntotal()",
    "a.php": "<?php\nfunction total() {}\n// total()\ntotal();",
    "a.rb": "def total(a) = a\n# total(1)\ntotal(1)",
    "a.scala": "object Cart { def total(): Int = 1\n// total()\ndef twice(): Int = total() }",
    "a.swift": "func total() -> Int { 1 }\n// total()\nfunc twice() -> Int { total() }",
    "a.zig": "fn total() u8 { return 1; }\n// total()\nfn twice() u8 { return total(); }",
}


def test_every_language_with_rules_has_a_reference_query():
    queries = {file.stem for file in (QUERY_FOLDER.parents[1] / "graph/queries").glob("*.scm")}
    assert queries - {"ecmascript", "jsx", "types"} == LANGUAGE_RULES.keys()


@pytest.mark.parametrize("path", SAMPLES)
def test_a_call_is_found_and_a_comment_is_not(project, path):
    project.check("total", f"== {path}\n{SAMPLES[path]}  <- call\n")


def test_one_language_does_not_use_anothers_definitions(project):
    project.check("total", "== a.py\ndef total(): ...\n== a.js\nthing.total()\n== a.md\ntotal()\n")


def test_php_namespaces_traits_and_receivers(project):
    project.check(
        "Sums::total",
        r"""
        == Sums.php
        <?php
        namespace Shop\Concerns;
        trait Sums { public function total() {} }
        == Cart.php
        <?php
        namespace Shop;
        use Shop\Concerns\Sums as Adds;
        class Cart { use Adds; }
        class Order { function total() {} }
        function ring(Cart $cart, Order $order, $thing) {
            $cart->total();  <- call
            (new \Shop\Cart())->total();  <- call
            $order->total();
            $thing->total();  <- call?
        }
        """,
    )


def test_dart_follows_chains_of_calls_and_fields(project):
    project.check(
        "Cart.total",
        """
        == cart.dart
        class Cart {
          int total() => 1;
          String show() { return '${total()}'; }  <- call
        }
        class Order { int total() => 2; }
        class Gift extends Cart {
          int total() => 3;  <- inherit
          int plain() => super.total();  <- call
        }
        == shop.dart
        class Shop {
          final Cart cart;
          Cart get current => cart;
          void ring(Order order, thing) {
            this.cart.total();  <- call
            current?.total();  <- call
            final made = Cart();
            made.total();  <- call
            order.total();
            thing.total();  <- call?
            thing..total();  <- call?
          }
        }
        """,
    )


@pytest.mark.parametrize("name", ["Cart.add", "-[Cart add:to:]", "Cart.add:to:"])
def test_objective_c_messages_reach_the_methods_of_a_header(project, name):
    project.check(
        name,
        """
        == Cart.h
        @interface Cart : NSObject
        - (void)add:(int)item to:(int)row;
        @end
        @interface Order : NSObject
        - (void)add:(int)item;
        @end
        == Cart.m
        @implementation Cart
        - (void)add:(int)item to:(int)row {}
        - (void)fill:(Order *)order with:(id)thing {
          [self add:1 to:2];  <- call
          [[[Cart alloc] init] add:1 to:2];  <- call
          [order add:1];
          [thing add:1 to:2];  <- call?
        }
        @end
        """,
    )


ACCESSORS = {
    "lombok": """
        == User.java
        @Data class User { private String name; }
        == Pet.java
        class Pet { String name; String getName() { return ""; } }
        == Shop.java
        class Shop { void greet(User user, Pet pet) {
            user.getName();  <- call
            user.setName("a");  <- call
            User.builder().name("a");  <- call?
            find().getName();  <- call?
            pet.getName();
        } }
        == Shop.kt
        fun greet(user: User) = user.name  <- use
        """,
    "inherited, without lombok": """
        == User.java
        class User extends Thread { String name; String show() { return getName(); } }
        """,
    "record": """
        == User.java
        record User(String name) {}
        == Shop.java
        class Shop { String greet(User user) { return user.name(); } }  <- call
        """,
    "kotlin": """
        == User.kt
        data class User(val name: String)
        == Shop.java
        class Shop { String greet(User user) { return user.getName(); } }  <- call
        """,
    "ruby": """
        == user.rb
        class User
          attr_accessor :name
          def reset
            @name = nil  <- use
          end
        end
        User.new.name = "a"  <- call
        """,
    "objc": """
        == User.m
        @interface User : NSObject
        @property NSString *name;
        @end
        @implementation User
        - (void)reset {
          [self setName:nil];  <- call
          _name = nil;  <- use
          self.name = nil;  <- use
        }
        @end
        """,
}


@pytest.mark.parametrize("case", ACCESSORS)
def test_a_generated_accessor_is_a_use_of_its_field(project, case):
    project.check("User.name", ACCESSORS[case])


def test_kotlin_may_call_a_java_getter_by_the_name_of_its_field(project):
    project.check(
        "User.getName",
        """
        == User.java
        class User { String getName() { return ""; } }
        == Shop.kt
        fun greet(user: User) = user.name  <- use?
        fun echo(name: String) = name
        """,
    )
