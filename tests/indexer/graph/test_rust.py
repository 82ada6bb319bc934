def test_modules_aliases_re_exports_and_scopes(project):
    project.check(
        "fees::total",
        """
        == Cargo.toml
        [package]
        name = "my-shop"
        == src/lib.rs
        pub mod fees;
        mod other;
        pub use fees::total as grand;  <- import
        == src/fees.rs
        /// Calls total().
        pub fn total() -> u32 { "total()".len() }
        fn shadowed(total: fn()) { total() }
        fn local() {
            let total = total();  <- call
            drop(total);
        }
        mod tests {
            use super::*;
            fn adds() { assert_eq!(total(), 1); }  <- call
        }
        == src/other/mod.rs
        use crate::fees::{self, total as sum};  <- import
        pub fn total() {
            total();
            sum();  <- call
            fees::total();  <- call
            super::grand();  <- call
            crate::fees::total();  <- call
            std::total();
        }
        == tests/a.rs
        use my_shop::grand;  <- import
        fn works() { grand(); }  <- call
        """,
    )


def test_receivers_and_traits(project):
    project.check(
        "Cart::total",
        """
        == src/lib.rs
        mod till;
        pub struct Cart { total: u32 }
        pub struct Order;
        impl Cart {
            pub fn new() -> Self { Self { total: 1 } }
            pub fn total(&self) -> u32 { self.total }
        }
        impl Order { pub fn total(&self) -> u32 { self.total() } }
        == src/till.rs
        use crate::{Cart, Order};
        struct Till { cart: Box<Cart>, order: Order }
        impl Cart { fn twice(&self) { self.total(); } }  <- call
        fn ring(till: &Till, carts: Vec<Cart>, maybe: Option<Cart>) {
            till.cart.total();  <- call
            till.order.total();
            let a = Cart::new();
            a.total();  <- call
            let a = Order;
            a.total();
            Cart::total(&Cart { total: 1 });  <- call
            for cart in carts.iter() { cart.total(); }  <- call
            if let Some(cart) = maybe { cart.total(); }  <- call
            println!("{}", till.cart.total());  <- call
            far::away().total();  <- call?
        }
        """,
    )


def test_a_traits_method(project):
    project.check(
        "Priced::price",
        """
        == src/lib.rs
        trait Priced { fn price(&self); }
        struct Cart;
        struct Order;
        impl Priced for Cart {
            fn price(&self) {}  <- inherit
        }
        impl Order { fn price(&self) {} }
        fn a(item: &dyn Priced) { item.price() }  <- call
        fn b<T: Priced>(item: T) { item.price() }  <- call
        fn c<T>(item: T) where T: Priced { item.price() }  <- call
        fn d(order: Order) { order.price() }
        fn e(cart: Cart) { cart.price() }
        """,
    )
