import pytest

from indexer.parsing.definitions import find_sql_definitions


@pytest.mark.parametrize(
    ("statement", "qualified", "kind"),
    [
        ("CREATE TABLE shop.couriers (id int)", "shop.couriers", "type"),
        ('create table if not exists "Shop"."Order Items" (id int)', "Shop.Order Items", "type"),
        ("CREATE TABLE `shop`.`vans` (id int) ENGINE=InnoDB", "shop.vans", "type"),
        ("CREATE TABLE [dbo].[Users] ([id] int)", "dbo.Users", "type"),
        ("CREATE VIRTUAL TABLE notes USING fts5(body)", "notes", "type"),
        ("CREATE OR REPLACE MATERIALIZED VIEW late AS SELECT 1", "late", "type"),
        ("CREATE UNIQUE INDEX CONCURRENTLY by_name ON couriers (name)", "by_name", "value"),
        ("CREATE DEFINER=`root`@`%` TRIGGER stamp BEFORE INSERT ON vans SET a = 1", "stamp", "function"),
        ("CREATE DEFINER='root'@'%' PROCEDURE tidy() SELECT 1", "tidy", "function"),
    ],
)
def test_each_dialect_names_what_it_creates(statement, qualified, kind):
    (definition,) = find_sql_definitions(f"SELECT 1;\n{statement};\nSELECT 2;\n")
    assert definition == (qualified.rpartition(".")[2], qualified, kind, 2, 2)


@pytest.mark.parametrize(
    "routine",
    [
        "\nCREATE FUNCTION f() RETURNS int AS $body$\nCREATE TEMP TABLE t ();\nSELECT 1;\n$body$ LANGUAGE sql;",
        "DELIMITER $$\nCREATE PROCEDURE f() BEGIN\nIF a THEN SELECT 1; END IF;\nSELECT CASE a END;\nEND$$\nDELIMITER ;",
        "\nCREATE PROC f AS\nSELECT ';'\nFROM vans\nWHERE id = 1\nGO",
    ],
)
def test_a_routine_runs_to_its_end(routine):
    (definition,) = find_sql_definitions(f"{routine}\n\nSELECT 2;\n")
    assert (definition.name, definition.start, definition.end) == ("f", 2, 5)


def test_comments_strings_and_nameless_indexes_define_nothing():
    text = (
        "-- don't CREATE TABLE a\n/* CREATE TABLE b */ SELECT 'CREATE TABLE c';\nCREATE INDEX ON vans (id);"
    )
    assert find_sql_definitions(text) == []


@pytest.mark.parametrize("before", [r"SELECT 'it\'s';", r"SELECT 'C:\';", "SELECT 'it''s';", "# It's MySQL."])
def test_a_quote_does_not_hide_the_next_statement(before):
    assert [
        item.name for item in find_sql_definitions(f"{before}\nCREATE TABLE vans (a text DEFAULT '');")
    ] == ["vans"]
