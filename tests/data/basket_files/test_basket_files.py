import gzip
import zipfile

import pandas as pd
import pytest

import movierec as mr

SHOP = [{"whole milk", "tea"}, {"tea"}, {"crème", "whole milk"}]


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "baskets.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(map(set, mr.read_baskets(path, **options).to_lists()))

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        "whole milk,tea\ntea\ncrème,whole milk\n",
        "\ufeffwhole milk , tea\r\ntea,tea\r\n\r\ncrème,\twhole milk",
        "whole milk;tea;\ntea;;\n;;\ncrème;whole milk;\n",
        "# Saved; by hand\nwhole\xa0milk,tea\ntea\ncre\u0300me,whole milk\n",
        "sep=;\nwhole milk;tea\ntea\ncrème;whole milk\n",
        "whole milk\ttea\rtea\rcrème\twhole milk\r",
        '"whole milk", "tea"\n"tea",""\n"crème","whole milk"\n',
        '"whole milk" tea\ntea\ncrème "whole milk"\n',
        "Item 1,Item 2\nwhole milk,tea\ntea,\ncrème,whole milk\n",
        "whole milk|tea\ntea\ncrème|whole milk\n",
        '"whole milk,tea"\ntea\n"crème,whole milk"\n',
        "whole milk,tea\ntea,nan\ncrème,whole milk\n",
        "0,1\nwhole milk,tea\ntea,\ncrème,whole milk\n",
        ",0,1\n0,whole milk,tea\n1,tea,\n2,crème,whole milk\n",
        '"","V1","V2"\n"1","whole milk","tea"\n"2","tea",NA\n"3","crème","whole milk"\n',
        "items\nwhole milk,tea\ntea,\ncrème,whole milk\n",
        "whole milk,tea\ntea\ncrème,whole milk\n".encode("utf-16"),
        gzip.compress("whole milk,tea\ntea\ncrème,whole milk\n".encode(), mtime=0),
    ],
)
def test_file_variants_give_equal_baskets(read_content, content):
    assert read_content(content) == SHOP


def test_workbook_gives_equal_baskets(tmp_path):
    pd.DataFrame([[*row, None][:2] for row in SHOP]).to_excel(
        tmp_path / "shop.xlsx", header=False, index=False
    )
    assert list(map(set, mr.read_baskets(tmp_path / "shop.xlsx").to_lists())) == SHOP


def test_numbers_are_integers_unless_that_would_change_one(read_content):
    assert read_content("1 20  3 \n20\t1\n") == [{1, 20, 3}, {20, 1}]
    assert read_content("007 7\n") == [{"007", "7"}]


def test_quoted_commas_stay_in_their_item(read_content):
    assert read_content('"Matrix, The",12" pizza\n') == [{"Matrix, The", '12" pizza'}]


def test_rare_delimiter_does_not_change_the_separator(read_content):
    assert read_content("a,b\n" * 4 + "c\td,e;f\n") == [{"a", "b"}] * 4 + [{"c\td", "e;f"}]


def test_empty_file_raises_input_error(read_content):
    for content in "", "\n,,\n":
        with pytest.raises(mr.InputError, match="is empty"):
            read_content(content)


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("a,b;c\n", "sep=", {"sep": ";"}, [{"a,b", "c"}]),
        (
            "1,a\n1,b\n2,a\n2,c\n3,a\n3,b\n",
            "a row for each item",
            {"header": False},
            [set(pair) for pair in ["1a", "1b", "2a", "2c", "3a", "3b"]],
        ),
        ("order,ware\n1,tea\n", "basket=0 and item=1", {"header": True}, [{"tea"}]),
    ],
)
def test_ambiguous_file_error_names_an_option(read_content, content, message, options, expected):
    with pytest.raises(mr.InputError, match=message):
        read_content(content)
    assert read_content(content, **options) == expected


def test_open_quote_names_its_line(read_content):
    with pytest.raises(mr.InputError, match="line 2: a quote"):
        read_content('a,b\n"c,d\ne,f\n')


def test_integers_written_by_pandas_stay_integers(read_content):
    rows = [[1, 2], [2, 3, 1], [3]]
    table = pd.DataFrame([[*row, None, None][:3] for row in rows])
    assert read_content(table.to_csv()) == list(map(set, rows))
    assert read_content(table.to_csv(header=False, index=False)) == list(map(set, rows))


def test_cells_resembling_header_or_padding_are_kept(read_content):
    assert read_content("0 1 2\n1 2 3\n") == [{0, 1, 2}, {1, 2, 3}]
    assert read_content("NA,EU\nEU,NA\n") == [{"NA", "EU"}] * 2
    assert read_content("1.0,1.5\n") == [{"1.0", "1.5"}]


def test_zip_and_a_sheet_of_one_column(tmp_path):
    lines = ["whole milk, tea", "tea", "crème, whole milk"]
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr("shop.csv", "\n".join(lines))
    pd.Series(lines).to_excel(tmp_path / "shop.xlsx", header=False, index=False)
    for name in ("shop.zip", "shop.xlsx"):
        assert list(map(set, mr.read_baskets(tmp_path / name).to_lists())) == SHOP


def test_non_basket_source_raises_input_error(read_content):
    with pytest.raises(mr.InputError, match="named columns"):
        read_content(pd.DataFrame({"a": [1], "b": [2]}).to_parquet())
    with pytest.raises(mr.InputError, match="path must be"):
        mr.read_baskets([[3]])
