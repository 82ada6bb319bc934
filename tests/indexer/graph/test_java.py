def test_packages_imports_and_static_members(project):
    project.check(
        "shop.Fees.total",
        """
        == src/shop/Fees.java
        package shop;
        public class Fees {
            /** Calls total(). */
            public static int total() { return "total()".length(); }
            int twice(int total) { return total() + total; }  <- call
            int none(int total) { return total; }
        }
        == src/shop/Near.java
        package shop;
        class Near { int n = Fees.total(); }  <- call
        == src/other/Fees.java
        package other;
        public class Fees { static int total() { return Fees.total(); } }
        == src/app/A.java
        package app;
        import static shop.Fees.total;  <- import
        import shop.*;
        class A {
            int a = total();  <- call
            int b = Fees.total();  <- call
            int c = shop.Fees.total();  <- call
            int d = other.Fees.total();
            IntSupplier e = Fees::total;  <- call
        }
        == src/app/B.java
        package app;
        import other.Fees;
        class B { int a = Fees.total(); }
        """,
    )


def test_receivers_and_overrides(project):
    project.check(
        "Cart.total",
        """
        == Cart.java
        interface Priced {
            int total();  <- inherit?
        }
        class Cart implements Priced { public int total() { return 1; } }
        class Order { int total() { return total(); } }
        class Gift extends Cart {
            @Override
            public int total() {  <- inherit
                return super.total();  <- call
            }
        }
        == Till.java
        class Till {
            private Cart cart;
            Cart current() { return cart; }
            void ring(Order order, Priced priced, List<Cart> carts) {
                this.cart.total();  <- call
                cart.total();  <- call
                order.total();
                priced.total();  <- call?
                current().total();  <- call
                var made = new Cart();
                made.total();  <- call
                for (var each : carts) each.total();  <- call
                carts.stream().map(item -> item.total());  <- call?
            }
            void hidden(Order cart) { cart.total(); }
        }
        """,
    )


def test_overloads_are_told_apart_by_their_number_of_arguments(project):
    project.check(
        "Cart.java:2",
        """
        == Cart.java
        class Cart {
            int total() { return total(1); }
            int total(int tax) { return 1; }
            int twice() { return this.total(); }  <- call
        }
        """,
    )
