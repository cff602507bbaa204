import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import movierec as mr


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "shop.csv").write_text(text, encoding="utf-8")
        return mr.read_baskets(tmp_path / "shop.csv", **options)

    return read_text


def list_sets(baskets):
    return list(map(set, baskets.to_lists()))


SHOP = [{"tea", "jam"}, {"rye"}, {"tea", "rye"}]
ARFF = "% A shop\n@RELATION shop\n@attribute tea {0}\n"
ARFF += "@attribute\t'rye' {0}\n@attribute jam {0}\n@data\n"


@pytest.mark.parametrize(
    "text",
    [
        "tea,rye,jam\n1,0,1\n0,1,0\n1,1,0\n",
        "Sales\n\ntea;rye;jam\nTRUE;FALSE;TRUE\nFALSE;TRUE;FALSE\nTRUE;TRUE;FALSE\n",
        "tea,rye,jam\ny,n,y\nn,y,n\ny,y,?\n",
        ",tea,rye,jam\n0,1.0,,1.0\n1,,1.0,\n2,1.0,1.0,\n",
        "tea,rye,jam,tea \n1,0,1,1\n0,1,0,0\n0,1,0,1\n",
        "who,tea,rye,jam\nann,x,,x\nbo,,x,\ncy,x,x,\n",
        "order,tea,rye,jam\nA1,2,0,0.5\nA2,0,3,0\nA3,1,1,0\n",
        "Receipt No,Item1,Item2\n1,tea,jam\n2,rye,\n3,tea,rye\n",
        "Item(s),Day,Item 1,Item 2\n2,May 1,tea,jam\n1,May 1,rye,\n2,May 2,tea,rye\n",
        'TID,Items\nT1,"tea, jam"\nT2,rye\nT3,"tea, rye"\n',
        ARFF.replace("{0}", "{t}") + "t,?,t\n?,t,?\nt,t,?\n",
        ARFF.replace("{0}", "{0,1}") + "{0 1,2 1}\n{1 1}\n{0 1,1 1}\n",
        "@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n@ITEM=2=rye\n@ITEM=3=jam\n1 3\n2\n1 2\n",
    ],
)
def test_unambiguous_layout_is_detected(read_text, text):
    assert list_sets(read_text(text)) == SHOP


NUMBERS = [{7, 15}, {1, 19}, {3, 4, 15}, {7}]
RATINGS = (
    "196\t242\t3\t881250949\n186\t302\t3\t891717742\n22\t377\t1\t878887116\n22\t51\t2\t880606923\n"
)


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("1, 7, 15\n2, 1, 19\n3, 3, 4, 15\n4, 7\n", "ids=True", {"ids": True}, NUMBERS),
        ("1 7\n2 7\n3 7\n4 7\n", "ids=False", {"ids": False}, [{k, 7} for k in range(1, 5)]),
        ("T9,tea,jam\nT2,rye\nT5,tea,rye\n", "ids=True", {"ids": True}, SHOP),
        ("1/1/2000,tea,jam\n1/1/2000,rye\n2/1/2000,tea,rye\n", "ids=True", {"ids": True}, SHOP),
        (
            "1,3,7\n1,4,15\n2,1,1\n2,2,19\n3,1,3\n3,5,4\n3,2,15\n4,1,7\n",
            "a row for each item",
            {"basket": 0, "item": 2},
            NUMBERS,
        ),
        (
            "bon,ware,menge\n1,tea,1\n1,jam,2\n2,rye,1\n3,tea,1\n3,rye,1\n",
            "column names 'bon'",
            {"basket": 0, "item": 1},
            SHOP,
        ),
        (
            "who,day,what\n7,May 1,tea\n7,May 1,jam\n7,May 2,rye\n8,May 1,tea\n8,May 1,rye\n",
            "a row for each item",
            {"basket": ["who", "day"], "item": "what"},
            SHOP,
        ),
        (RATINGS, "numbers and of times", {"basket": 0, "item": 1}, [{377, 51}, {302}, {242}]),
        (
            "deck,sex,age\nA,f,30\nB,m,NA\nA,,4\n",
            'layout="attributes"',
            {"layout": "attributes"},
            [{"deck=A", "sex=f", "age=30"}, {"deck=B", "sex=m"}, {"deck=A", "age=4"}],
        ),
        (
            "1,0,1\n0,1,0\n1,1,0\n",
            "a value twice",
            {"layout": "one-hot", "header": False},
            [{0, 2}, {1}, {0, 1}],
        ),
        ("tea,rye,jam\n2,,1\n,3,\n1,1,\n", 'layout="one-hot"', {"layout": "one-hot"}, SHOP),
        ("1 2:9:4 5\n", "utilities", {"layout": "lines"}, [{"1", "2:9:4", "5"}]),
        ("1 -1 2 -1 -2\n", "sequences", {"layout": "lines"}, [{1, 2, -1, -2}]),
    ],
)
def test_ambiguous_layout_requires_an_option(read_text, text, message, options, expected):
    with pytest.raises(mr.InputError, match=message):
        read_text(text)
    assert list_sets(read_text(text, **options)) == expected


def test_arff_attributes_with_several_values_keep_their_names(read_text):
    text = "@relation w\n@attribute tea {t}\n@attribute play {yes,no}\n@data\nt,no\n?,yes\n"
    assert list_sets(read_text(text)) == [{"tea", "play=no"}, {"play=yes"}]
    with pytest.raises(mr.InputError, match=r"ARFF.*maybe"):
        read_text(text + "t,maybe\n")


def test_arff_quotes_accents_comments_and_numbers(read_text):
    text = """@relation 'a shop'
@attribute 'baby needs' { t}
@attribute café { 'n', 'y', "50% off", 'it\\'s, odd', été}  % a remark
@attribute n numeric
@data
t, n, 1
% between rows
?,'50% off',2.5
t,'it\\'s, odd',?
{1 été, 2 7}
{}
"""
    assert list_sets(read_text(text)) == [
        {"baby needs", "café=n", "n=1"},
        {"café=50% off", "n=2.5"},
        {"baby needs", "café=it's, odd"},
        {"baby needs", "café=été", "n=7"},
        {"baby needs", "café=n"},
    ]
    for row in "t", "t,n,1,1", "{5 t}", "{1 maybe}":
        with pytest.raises(mr.InputError, match="ARFF"):
            read_text(f"{text}{row}\n")


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("a,b\nNONE\nb,nan\na\n", [{"a", "b"}, {"NONE"}, {"b", "nan"}, {"a"}], "nothing"),
        ("US,NA\nUS,CA\nDE,NA\n", [{"US", "NA"}, {"US", "CA"}, {"DE", "NA"}], "nothing"),
        ("a,b\nb,NONE\na,nan\n", [{"a", "b"}, {"b"}, {"a"}], "2 cells of 'NONE' or 'nan'"),
        ("1,NA,2\n2\n", [{1, 2}, {2}], "1 cell of 'NA'"),
        ("# 2 pencil,ink\nink\n", [{"# 2 pencil", "ink"}, {"ink"}], "nothing"),
        ("# Saved,,\n# Today,,\na,b,c\n", [{"a", "b", "c"}], "2 comments"),
        ("# Saved, by hand\na,b\n", [{"a", "b"}], "1 comment"),
        ('"Up, Up"\nToy Story\n"Fly, The"\n', [{"Up, Up"}, {"Toy Story"}, {"Fly, The"}], "nothing"),
    ],
)
def test_dropped_cells_are_reported(read_text, text, expected, note):
    baskets = read_text(text)
    assert list_sets(baskets) == expected
    assert note in baskets.describe()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n", {"sheet": "May"}, "sheet cannot apply"),
        ("a,b\n", {"layout": "wide"}, "layout must be one of"),
        ("a,b\n1,2\n", {"basket": "a", "item": "b", "ids": True}, "ids cannot apply"),
        ("a,b\n1,2\n", {"basket": "a", "item": "b", "header": False}, "has no header"),
        ("a,b\n1,2\n", {"basket": 0, "item": 2}, "position 2"),
        ("a,b\n1,2\n", {"basket": "a"}, "basket and item"),
        ("@ITEM=1=a\n1\n", {"sep": ","}, "sep cannot apply"),
        ("a,b\n1,much\n", {"layout": "one-hot"}, "'much' in row 1 of its column 'b'"),
        ("order,ware\n1,a\n1,b\n", {"header": True}, "looks like a table"),
        ('{"a": 1,\n"b": 2}', {}, "JSON"),
    ],
)
def test_inapplicable_option_raises_input_error(read_text, text, options, message):
    with pytest.raises(mr.InputError, match=message):
        read_text(text, **options)


def test_ids_and_empty_baskets_are_kept(read_text):
    baskets = read_text("7,tea\n8\n9,jam\n", ids=True)
    assert (baskets.ids.tolist(), baskets.to_lists()) == ([7, 8, 9], [["tea"], [], ["jam"]])


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize(("width", "item_count"), [(2, 30), (3, 12), (5, 1000), (20, 100)])
def test_baskets_of_equal_size_are_not_rejected(read_text, width, item_count, in_order):
    random = np.random.default_rng(width)
    rows = [random.choice(item_count, width, replace=False).tolist() for _ in range(300)]
    rows = sorted(map(sorted, rows)) if in_order else rows
    assert list_sets(read_text("\n".join(" ".join(map(str, row)) for row in rows))) == list(
        map(set, rows)
    )


@pytest.mark.parametrize(
    "row",
    [
        lambda k: f"shopper {'abcdefghij'[k // 10]},{'tea' if k % 2 else 'jam'}",
        lambda k: f"{k * 37 % 61} {k % 7}",
        lambda k: f"{'pe'[k % 2]},s,{'st'[k % 3 == 0]},s",
        lambda k: f"{k},0,1,{k % 2}",
    ],
    ids=["named owners", "shuffled numbers", "attributes", "flags after ids"],
)
def test_headerless_table_raises_input_error(read_text, row):
    with pytest.raises(mr.InputError, match="looks like a table"):
        read_text("\n".join(map(row, range(100))))


def test_key_of_several_columns():
    table = pd.DataFrame({"who": [8, 7, 7], "day": ["a", "b", "a"], "product": ["x", "y", "z"]})
    baskets = mr.Baskets.from_frame(table, ["who", "day"])
    assert baskets.ids.tolist() == [(7, "a"), (7, "b"), (8, "a")]
    assert baskets.to_lists() == [["z"], ["y"], ["x"]]
    with pytest.raises(mr.InputError, match="Row 2 has the item 'y' but no 'who or day'"):
        mr.Baskets.from_frame(table.assign(day=["a", None, "a"]), ["who", "day"])


def format_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def make_flag_rows(baskets, items, yes, no):
    return [[yes if item in basket else no for item in items] for basket in baskets]


def format_arff(baskets, items):
    header = "".join(f"@attribute '{item}' {{t}}\n" for item in items)
    return f"@relation r\n{header}@data\n{format_csv(make_flag_rows(baskets, items, 't', '?'))}"


def format_spmf(baskets, items):
    header = "".join(f"@ITEM={code}={item}\n" for code, item in enumerate(items))
    return header + format_csv([[items.index(item) for item in basket] for basket in baskets], " ")


def make_long_rows(baskets):
    return [[k // 2, k % 2, item] for k, basket in enumerate(baskets) for item in basket]


WRITERS = {
    "lines": (lambda b, _: format_csv(b), {"sep": ",", "header": False, "ids": False}),
    "ids": (
        lambda b, _: format_csv([[k, *row] for k, row in enumerate(b)], ";"),
        {"ids": True, "sep": ";"},
    ),
    "pandas": (lambda b, _: pd.DataFrame(map(pd.Series, b)).to_csv(), {"sep": ","}),
    "one-hot": (lambda b, items: format_csv([items, *make_flag_rows(b, items, 1, 0)]), {}),
    "yes or no": (
        lambda b, items: format_csv([items, *make_flag_rows(b, items, "Yes", "No")], "\t"),
        {},
    ),
    "quantities": (
        lambda b, items: format_csv([items, *make_flag_rows(b, items, 3, 0)]),
        {"layout": "one-hot"},
    ),
    "long": (
        lambda b, _: format_csv([["a", "b", "c"], *make_long_rows(b)]),
        {"basket": ["a", "b"], "item": "c"},
    ),
    "bare long": (lambda b, _: format_csv(make_long_rows(b), "\t"), {"basket": [0, 1], "item": 2}),
    "ARFF": (format_arff, {}),
    "SPMF": (format_spmf, {}),
}
ITEMS = ["whole milk", "Monsters, Inc.", '12" pizza', "crème", "007", "=1+1"]


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(ITEMS), min_size=1, unique=True), min_size=1, max_size=8))
def test_baskets_round_trip_through_each_layout(tmp_path_factory, layout, baskets):
    write, options = WRITERS[layout]
    path = tmp_path_factory.getbasetemp() / "round-trip-baskets"
    path.write_text(write(baskets, ITEMS), encoding="utf-8")
    assert list_sets(mr.read_baskets(path, **options)) == list(map(set, baskets))


@pytest.mark.parametrize(
    ("title", "copies"), [("Sales of March", 1), ("Exported on May 3, 2024", 1), ("My shop", 99)]
)
def test_title_line_requires_header_option(read_text, title, copies):
    text = f"{title}\n" + "tea,jam\nrye\ntea,rye\n" * copies
    with pytest.raises(mr.InputError, match="If that is a title or a header, give header=True"):
        read_text(text)
    assert list_sets(read_text(text, header=True)) == SHOP * copies
    assert len(read_text(text, header=False)) == 1 + 3 * copies


def test_baskets_are_not_detected_as_table_or_title(read_text):
    assert len(read_text("extra virgin olive oil\ntea,jam\nrye\ntea,rye\n")) == 4
    assert list_sets(read_text("tea,jam\n" * 30 + "rye,ham\n" * 30))[29:31] == [
        SHOP[0],
        {"rye", "ham"},
    ]


def test_attributes_without_a_header_keep_their_columns_and_their_first_row(read_text):
    text = "".join(f"{a},{b},{c}\n" for a in "ep" for b in "xnf" for c in "npw")
    with pytest.raises(mr.InputError, match='layout="attributes"'):
        read_text(text)
    with pytest.raises(mr.InputError, match="If it is a row, give header=False"):
        read_text(text, layout="attributes")
    actual = list_sets(read_text(text, layout="attributes", header=False))
    assert (len(actual), actual[3]) == (18, {"0=e", "1=n", "2=n"})


def test_flags_without_a_header_keep_their_first_row_and_lose_their_ids(read_text):
    text = "1,0,1\n2,1,1\n3,0,1\n4,1,0\n"
    with pytest.raises(mr.InputError, match="header=False"):
        read_text(text, layout="one-hot")
    assert list_sets(read_text(text, layout="one-hot", header=False)) == [{1}, {0, 1}, {1}, {0}]


def test_unsorted_user_column_raises_input_error(read_text):
    text = "".join(f"{who},film {letter}\n" for letter in "abcdefghij" for who in "uvwxyz")
    with pytest.raises(mr.InputError, match="its first column repeats"):
        read_text(text)


def test_positional_columns_do_not_split_items_at_spaces(read_text):
    text = "Bon,Artikel\n1,green tea\n1,plum jam\n2,rye\n"
    assert list_sets(read_text(text, basket=0, item=1)) == [{"green tea", "plum jam"}, {"rye"}]


def test_numeric_arff_flags_are_items_and_spmf_results_are_rejected(read_text):
    assert list_sets(read_text(ARFF.replace("{0}", "numeric") + "1,0,1\n0,1,0\n1,1,0\n")) == SHOP
    with pytest.raises(mr.InputError, match="SPMF's layout of results"):
        read_text("1 2 #SUP: 4\n3 #SUP: 5\n")


@pytest.mark.parametrize(
    "text",
    [
        "item39,item2\nitem35,item59\n",
        "3,17,8\n9,21,4\n12,3,25\n20,9,6\n",
        "50,318\n260,318,1196\n47,296\n",
        "4,9,2\n7,1,3\n7,9,5\n8,6,1\n2,4,6\n5,3,9\n",
    ],
)
def test_numbered_items_are_not_detected_as_header_or_ids(read_text, text):
    actual = [set(map(str, basket)) for basket in read_text(text).to_lists()]
    assert actual == [set(line.split(",")) for line in text.split()]


def select_long_columns(text):
    return {"basket": "order", "item": "item"} if text.startswith("order,item,") else {}


NOMINAL_ARFF = "@relation shop\n@attribute tea{t}\n@attribute x %s\n@data\n"


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        (
            "order,item,quantity\n1,tea,2\n1,jam,1\n2,tea,-1\n3,jam,0\n3,rye,1\n",
            [{"tea", "jam"}, {"rye"}],
            "2 rows with a quantity of 0 or less",
        ),
        ("order,item,qty\n1,tea,3\n2,jam,4\nTotal,,7\n", [{"tea"}, {"jam"}], "1 row without"),
        ("order,item,qty\n1,tea,3\n2,jam,4\nTOTAL,all,7\n", [{"tea"}, {"jam"}], "with a total"),
        ("id,tea,jam\nA,1,0\nB,1,1\nTotal,2,1\n", [{"tea"}, {"tea", "jam"}], "with a total"),
        (
            "transaction,,\ntea,jam,rye\ntea,jam,\ntea,,\n",
            [{"tea", "jam", "rye"}, SHOP[0], {"tea"}],
            "header",
        ),
        ('tea,"jam\n",rye\nrye,"tea \n",\n', [{"tea", "jam", "rye"}, SHOP[2]], "nothing"),
        ("tea\trye\tjam\nd\td\td\n\t\t\n1\t\t1\n\t1\t\n1\t1\t\n", SHOP, "for each item"),
        (
            "a\tb\nd\tdiscrete\n\tclass\nx\tu\ny\tv\n",
            [{"a=x", "b=u"}, {"a=y", "b=v"}],
            "attributes",
        ),
        ("order,items\n1,\"['tea', 'jam']\"\n2,['rye']\n3,\"['tea', 'rye']\"\n", SHOP, "header"),
        ('["tea", "jam"]\n["rye"]\n["tea", "rye", null]\n', SHOP, "nothing"),
        ("{tea,jam}\n{rye}\n{tea,rye}\n", SHOP, "nothing"),
        (NOMINAL_ARFF % "{t}" + "t,t\nt,?\n", [{"tea", "x"}, {"tea"}], "ARFF"),
        (NOMINAL_ARFF % "string" + "t,'a b'\n? '?'\n", [{"tea", "x=a b"}, {"x=?"}], "ARFF"),
        (
            NOMINAL_ARFF % "{t}" + "t,t,{5}\n{1 ?}, {2}\n",
            [{"tea", "x"}, {"tea"}],
            "2 instance weights",
        ),
        (NOMINAL_ARFF % "{nan,b}" + "t,nan\n", [{"tea", "x=nan"}], "ARFF"),
        (NOMINAL_ARFF % 'date "yyyy-MM-dd"' + "?,2024-01-02\n", [{"x=2024-01-02"}], "ARFF"),
        (
            ARFF.replace("{0}", "{yes,no}") + "{}\n{1 no}\n",
            [{"tea", "rye", "jam"}, SHOP[0]],
            "ARFF",
        ),
    ],
)
def test_every_row_and_cell_is_used_or_reported(read_text, text, expected, note):
    baskets = read_text(text, **select_long_columns(text))
    assert list_sets(baskets) == expected
    assert note in baskets.describe()


def test_total_row_leaves_integer_ids_and_other_columns_are_reported(read_text):
    baskets = read_text(
        "no,what,status\n1,tea,paid\n2,jam,void\nTotal,,\n", basket="no", item="what"
    )
    assert baskets.ids.tolist() == [1, 2]
    assert "the column 'status'" in baskets.describe()


@pytest.mark.parametrize("cell", ['"[1, 2]"', '"{1,2}"', "1|2", "[1 2]"])
def test_selected_column_of_lists(read_text, cell):
    baskets = read_text(f"o,i\na,{cell}\nb,{cell}\nc,{cell}\n", basket="o", item="i")
    assert baskets.to_lists() == [[1, 2]] * 3


def test_unquoted_na_is_missing_only_among_quoted_text(read_text):
    text = '"sex","pet"\n"f","NA"\n"m",NA\n'
    assert list_sets(read_text(text, layout="attributes")) == [{"sex=f", "pet=NA"}, {"sex=m"}]
    text = '"sex","land"\nf,DE\nm,NA\n'
    assert list_sets(read_text(text, layout="attributes"))[1] == {"sex=m", "land=NA"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 5 2 7 8\n1 9 1 6\n1 12 3 6 7 9\n2 4 2 6 9\n", "cSPADE"),
        ("A,1,x,y\nA,2,z,w\nC,10,10\nV,11,1\nV,12,1\nC,20,20\nV,11,1\n", "first column repeats"),
        ("order,item,qty\n1,tea,1\n2,tea,(1)\n", r"line 3: the quantity '\(1\)'"),
        ("2 7 8\n1 6\n3 6 7 9\n", "layout with sizes"),
        ("a b c\n" * 600 + "d,e f\n", "both ',' and ' '"),
        ("order,item,qty\n1,tea,-1\n", "no items.*quantity of 0 or less"),
        (NOMINAL_ARFF % "relational", "line 3.*got 'relational'"),
        (NOMINAL_ARFF % "{t}", "has no baskets"),
    ],
    ids=range(8),
)
def test_unsupported_layout_is_named(read_text, text, message):
    with pytest.raises(mr.InputError, match=message):
        read_text(text, **select_long_columns(text))


def test_header_repeated_in_each_part_is_skipped(tmp_path):
    for name, rows in {"a": "tea,jam\nrye,\n", "b": "tea,rye\n"}.items():
        (tmp_path / f"{name}.csv").write_text(f"Item 1,Item 2\n{rows}")
    assert list_sets(mr.read_baskets(tmp_path / "*.csv")) == SHOP


@pytest.mark.parametrize("seed", range(30))
def test_random_baskets_are_read_without_options(read_text, seed):
    random = np.random.default_rng(seed)
    item_count, row_count = random.choice([10, 100, 5000]), random.choice([10, 50, 400])
    weights = 1 / np.arange(1, item_count + 1) ** random.choice([0, 1])
    sizes = random.integers(1, 7, row_count)
    rows = [random.choice(item_count, n, False, weights / weights.sum()).tolist() for n in sizes]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    assert list_sets(read_text(text)) == list(map(set, rows))


@pytest.mark.parametrize("row", [",-,-,-", "unit,-,-,-", "-,-,-,-", ",NA,,NA"])
def test_one_hot_units_row_is_skipped_and_reported(read_text, row):
    baskets = read_text(f"id,tea,jam,rye\n{row}\nA1,1,1,0\nA2,0,0,1\nA3,1,0,1\nA4,0,0,0\n")
    assert list_sets(baskets) == [*SHOP, set()]
    assert "1 line with a total or a note" in baskets.describe()


@pytest.mark.parametrize(
    "text",
    [
        "id,tea,jam,rye\n,-,-,-\nA1,x,x,-\nA2,-,-,x\nA3,x,-,x\nA4,-,-,-\n",
        "tea,jam,rye\nx,x,-\n-,-,x\nx,-,x\n-,-,-\n",
        "tea,jam,rye\n-,-,-\n1,1,0\n0,0,1\n1,0,1\n0,0,0\n",
    ],
)
def test_one_hot_row_of_false_flags_is_an_empty_basket(read_text, text):
    assert list_sets(read_text(text)) == [*SHOP, set()]


def test_markdown_fences_are_skipped_and_reported(read_text):
    baskets = read_text("```csv\ntea,jam\nrye\ntea,rye\n```\n")
    assert list_sets(baskets) == SHOP
    assert "set aside 2 Markdown fences" in baskets.describe()


def test_words_above_numbers_require_header_option(read_text):
    text = "Filme\n7 15\n1 19\n3 4 15\n7\n"
    with pytest.raises(mr.InputError, match="header=True"):
        read_text(text)
    assert list_sets(read_text(text, header=True)) == NUMBERS


def test_possible_header_is_reported_unless_header_is_given(read_text):
    text = "Einkauf\ntea,jam\nrye\ntea,ham\n"
    assert "first line ('Einkauf'), which may be a header" in read_text(text).describe()
    assert "header" not in read_text(text, header=False).describe()
    assert "header" not in read_text("tea,jam\nrye\ntea,ham\n").describe()
