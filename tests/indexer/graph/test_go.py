def test_packages_aliases_and_scopes(project):
    project.check(
        "fees.Total",
        """
        == go.mod
        module example.com/shop/v2
        == fees/fees.go
        package fees
        // Total calls Total().
        func Total() int { return 1 }
        type Sum struct{ Total int }
        == fees/more.go
        package fees
        var text = "Total()"
        var kept = Total  <- use
        func shadowed(Total func()) { Total() }
        func local() {
            Total := Total()  <- call
            print(Total)
            print(Sum{Total: 1})
        }
        == other/other.go
        package other
        func Total() int { return Total() }
        == go-money/money.go
        package money
        func Total() {}
        == main.go
        package main
        import (
            "example.com/shop/v2/fees"
            price "example.com/shop/v2/fees"
            "example.com/shop/v2/other"
            "github.com/far/away"
        )
        func main() {
            fees.Total()  <- call
            price.Total()  <- call
            other.Total()
            away.Total()
        }
        == dot.go
        package main
        import . "example.com/shop/v2/fees"
        var n = Total()  <- call
        """,
    )


def test_receivers_embedding_and_interfaces(project):
    project.check(
        "Cart.Total",
        """
        == go.mod
        module shop
        == cart.go
        package shop
        type Priced interface {
            Total() int  <- inherit?
        }
        type Cart struct{}
        type Order struct{}
        type Gift struct{ *Cart }
        type Basket = Cart
        type Till struct { order Order; carts map[string]*Cart }
        func NewCart() (*Cart, error) { return nil, nil }
        func pair() (Order, *Cart) { return Order{}, nil }
        == total.go
        package shop
        func (c *Cart) Total() int {
            return c.Total()  <- call
        }
        type byPrice []*Cart
        func (carts byPrice) first() { carts[0].Total() }  <- call
        func all(carts ...*Cart) { carts[0].Total() }  <- call
        func (o Order) Total() int { return o.Total() }
        func use(till Till, gift Gift, priced Priced, basket Basket, thing any) {
            a, _ := NewCart()
            a.Total()  <- call
            b := &Cart{}
            b.Total()  <- call
            var c Order
            c.Total()
            till.order.Total()
            for _, cart := range till.carts {
                cart.Total()  <- call
            }
            gift.Total()  <- call
            basket.Total()  <- call
            priced.Total()  <- call?
            thing.(*Cart).Total()  <- call
            print((*Cart).Total)  <- use
            _, second := pair()
            second.Total()  <- call?
        }
        """,
    )
    implementations = [row for row in project.refs("Priced.Total")["references"] if row["kind"] == "inherit"]
    assert [row["symbol"] for row in implementations] == ["Cart.Total", "Order.Total"]


def test_a_constant_as_a_key(project):
    project.check(
        "Paid",
        """
        == a.go
        package shop
        const Paid = 1
        type Bill struct{ Paid bool }
        var names = map[int]string{Paid: "paid"}  <- use
        var bill = Bill{Paid: true}
        var bills = []Bill{{Paid: true}}
        """,
    )
    assert [row["line"] for row in project.refs("Bill.Paid")["references"]] == [5, 6]
