import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import engagecat as ec
from engagecat import read_data, write_table
from engagecat.files import formats

RESPONSES = "person,q1,q2,q3\n007,1,0,\nNA,0,1,1\nZoë,1,1,0\n"
TIMES = "person,q1,q2,q3\n007,1.5,9,\nNA,1234.5,20,3.25\nZoë,4,5.125,6\n"
LONG = (
    "id,item,resp,rt\n007,q1,1,1.5\n007,q2,0,9\nNA,q1,0,1234.5\nNA,q2,1,20\nNA,q3,1,3.25\n"
    "Zoë,q1,1,4\nZoë,q2,1,5.125\nZoë,q3,0,6\n"
)


def assert_clean(data, persons=("007", "NA", "Zoë")):
    assert (tuple(data.persons), list(data.items)) == (persons, ["q1", "q2", "q3"])
    assert data.scored.tolist() == [[1, 0, -1], [0, 1, 1], [1, 1, 0]]
    np.testing.assert_array_equal(data.seconds, [[1.5, 9, np.nan], [1234.5, 20, 3.25], [4, 5.125, 6]])


@pytest.fixture
def read(tmp_path):
    def read(*texts, saved_as="utf-8", **options):
        paths = [tmp_path / name for name in ("first.csv", "second.csv")[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(saved_as))
        return read_data(*paths, **options)

    return read


def each_row(change):
    return lambda text: "".join(change(n, line) + "\n" for n, line in enumerate(text.splitlines()))


def european(text):
    return text.replace(",", ";").replace(".", ",")


r_csv = each_row(lambda n, line: f'"{n or ""}",{line}' + "NA" * line.endswith(","))
FORMS = {
    "clean": str,
    "write.csv": r_csv,
    "write.csv2": lambda text: european(r_csv(text)),
    "write.table": lambda text: r_csv(text).replace(",", " ").removeprefix('"" '),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "semicolons and points": lambda text: text.replace(",", ";"),
    "thousands commas": lambda text: text.replace("1234.5", '"1,234.5"'),
    "thousands points": lambda text: european(text).replace("1234,5", "1.234,5"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.strip,
    "header case": each_row(lambda n, line: line if n else line.upper().replace("Q", "q")),
    "stray spaces": lambda text: text.replace(",", " , "),
    "quotes": each_row(lambda n, line: '"' + line.replace(",", '","') + '"'),
    "blank rows": lambda text: "\n" + text.replace("\nZoë", "\n\n  \n,,,\nZoë") + ",,,\n\n",
    "title": lambda text: "Spring test, grade 8\n\n" + text,
    "padded title": lambda text: "Spring test,,,\n,,,\n" + text,
    "notes": lambda text: "# Exported: today\nSchool,North\n" + text,
    "group names": lambda text: "Who,Results,,\n" + text,
    "sep line": lambda text: "sep=;\n" + european(text),
    "trailing delimiter": each_row(lambda n, line: line + ","),
    "empty first column": each_row(lambda n, line: "," + line),
    "TRUE": lambda text: text.replace(",1,", ",TRUE,").replace(",0,", ",FALSE,").replace(",0\n", ",false\n"),
    "1.0": lambda text: text.replace(",1,", ",1.0,"),
    "accents apart": lambda text: text.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms(read, form):
    change = FORMS[form]
    assert_clean(read(change(LONG)))
    assert_clean(read(change(RESPONSES), TIMES))
    assert_clean(read(RESPONSES, change(TIMES)))


@pytest.mark.parametrize("header", ["", '""', "code", "Student ID"])
def test_the_id_column_of_a_wide_file(read, header):
    assert_clean(read(RESPONSES.replace("person", header), TIMES.replace("person", header).replace("q", "Q")))


def test_wide_files_without_ids_keep_their_first_item_and_stay_in_step(read):
    cut = each_row(lambda n, line: line.partition(",")[2])
    assert_clean(read(cut(RESPONSES) + "\n\n", cut(TIMES)), (0, 1, 2))
    data = read("a,b\n1,0\n,\n0,0\n", "a,b\n,\n3,4\n5,6\n")
    assert data.scored.tolist() == [[1, 0], [-1, -1], [0, 0]]
    np.testing.assert_array_equal(data.times["a"], [np.nan, 3, 5])
    assert read("1,0,1\n0,0,1\n", header=False).shape == (2, 3)


def test_numbers_as_item_ids_and_words_as_responses(read):
    assert list(read("Title\nid,101,102\n1,0,1\n2,1,1\n").items) == ["101", "102"]
    assert read(",a,b\nann,yes,no\nbob,no,no\n", recode={"yes": 1, "no": 0}).scored.tolist() == [
        [1, 0],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("texts", "message", "remedy"),
    [
        ([LONG + "007,q3,9,\n"], r"first\.csv: .*'007' on item 'q3' is 9.*missing=", {"missing": 9}),
        ([LONG + "007,q3,,-2\n"], r"'007' on item 'q3' is -2.*missing_times=", {"missing_times": -2}),
        ([LONG + "NA,q2,0,1\n"], r"'NA' on item 'q2'.*repeats=", {"repeats": "first"}),
        ([LONG.replace("resp", "ok")], "no response column.*response=", {"response": "OK"}),
        ([LONG.replace("item", "task")], "repeated, first on row 3.*item=", {"item": "task"}),
        ([RESPONSES + "Di,1,1,1\n", TIMES], r"second\.csv: .*responses have 'Di'", {"unmatched": "drop"}),
        (
            [each_row(lambda n, line: line + (",North" if n else ",school"))(RESPONSES), TIMES],
            "only the responses have 'school'",
            {"ignore": "school"},
        ),
        (["a,b,c,d\n" + LONG], "item 'a' is 'id'", {"header": 2}),
    ],
)
def test_ambiguous_forms_and_their_remedies(read, texts, message, remedy):
    with pytest.raises(ValueError, match=message):
        read(*texts)
    assert_clean(read(*texts, **remedy))


@pytest.mark.parametrize(("row", "mark", "other"), [('a,x,1,"1,234"', ",", "."), ("a;x;1;1.234", ".", ",")])
def test_a_decimal_or_a_thousand(read, row, mark, other):
    text = "id,item,resp,rt\nb,x,0,850\n".replace(",", row[1]) + row
    with pytest.raises(ValueError, match=r"row 3, column 'rt'.*decimal="):
        read(text)
    assert read(text, decimal=mark).seconds.tolist() == [[850], [1.234]]
    assert read(text, decimal=other).seconds.tolist() == [[850], [1234]]


MANY = "id,item,resp,rt\n" + "".join(f"p{n},x,1,2.5\n" for n in range(300))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("id,item,resp\n", "no data below"),
        (LONG + "Di,q1,1,12,5\n", "Row 10 has '5' in column 5"),
        (MANY + "Di,q1,1,12,5\n", "Row 302, which starts 'Di'"),
        (MANY + "Di,q1,1", "Row 302, which starts 'Di'"),
        (MANY + 'Di,"q1,1,2\nEd,q1,1,2\n', "quote on row 302"),
        (MANY + 'Di,q1,1,"1,234"\n', "decimal="),
        (LONG + ",q1,1,2\n", "person id.*blank on row 10"),
        (RESPONSES.replace("NA,0,1,1", "NA,1,1"), "Row 3, which starts 'NA'"),
        (RESPONSES.replace("q2", "q1"), "'q1' names more than one"),
        (RESPONSES.replace("q2", ""), "column 3, which has no header"),
        ("1,0,1\n0,0,1\n", "header=False"),
    ],
)
def test_broken_files(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(read, encoding):
    with pytest.raises(ValueError, match="encoding="):
        read(LONG, saved_as=encoding)
    assert_clean(read(LONG, saved_as=encoding, encoding=encoding))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_each_format_keeps_ids_as_text(read, tmp_path, suffix):
    clean = read(LONG)
    persons = ("007", "=1+1", "'@x")
    paths = [tmp_path / f"{name}{suffix}" for name in ("responses", "times", "long")]
    wide = [frame.set_axis(pd.Index(persons, name="person")) for frame in (clean.responses, clean.times)]
    for frame, path in zip([*wide, ec.ResponseData(*wide).to_long()], paths, strict=True):
        write_table(frame, path)
    assert_clean(read_data(paths[0], times=paths[1]), persons)
    assert_clean(read_data(paths[2]), persons)


def test_dataframes_and_gzip(read, tmp_path):
    clean = read(LONG)
    assert_clean(read_data(clean.to_long()))
    assert_clean(read_data(clean.responses.reset_index(), clean.times))
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(LONG.encode()))
    assert_clean(read_data(tmp_path / "long.csv.gz"))


def test_worksheets(read, tmp_path):
    clean, path = read(LONG), tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        clean.responses.to_excel(book, sheet_name="scores", startrow=2, startcol=1)
        clean.times.to_excel(book, sheet_name="seconds")
    with pytest.raises(ValueError, match=r"'scores', 'seconds'.*sheet="):
        read_data(path)
    with pytest.raises(ValueError, match="times_sheet="):
        read_data(path, path, sheet="scores")
    assert_clean(read_data(path, path, sheet="scores", times_sheet="seconds"))
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    table = book.create_sheet()
    for row in (["id", "item", "resp", "rt"], [7.0, 1, True, "2,5"], [], [8, 1, 0, 1.234]):
        table.append(row)
    book.save(path)
    assert read_data(path).times["1"].to_dict() == {"7": 2.5, "8": 1.234}


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.gz", "a.parquet", "a.sav"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(RESPONSES, encoding="utf-8")
    with pytest.raises(ValueError, match=name):
        read_data(tmp_path / name)


def test_limits_and_extras(read, tmp_path, monkeypatch):
    for name in ("a.xlsx", "a.parquet"):
        write_table(read(LONG).to_long(), tmp_path / name)
    monkeypatch.setattr(formats, "MAX_CELLS", 10)
    monkeypatch.setattr(formats, "MAX_WORKBOOK_BYTES", 10)
    for name in ("a.xlsx", "a.parquet", "first.csv"):
        with pytest.raises(ValueError, match="limit of 10 "):
            read_data(tmp_path / name)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"\[excel\]"):
        read_data(tmp_path / "a.xlsx")


def test_a_log_feeds_back(tmp_path):
    rng = np.random.default_rng(0)
    data = ec.ResponseData(rng.integers(0, 2, (20, 8)), rng.lognormal(size=(20, 8)).round(2))
    bank = ec.ItemBank(pd.DataFrame({"a": 1.0, "b": np.linspace(-2, 2, 8)}))
    log = ec.simulate.run(ec.Design(bank, ec.selection.mfi(), max_items=8, stop_se=None), data).log
    log.to_csv(tmp_path / "log.csv")
    for back in (ec.ResponseData.from_long(log), read_data(log), read_data(tmp_path / "log.csv")):
        assert back.fingerprint == data.fingerprint
    live = ec.LiveTest(ec.Design(bank, ec.selection.mfi(), max_items=2), "new")
    answered = live.item
    live.answer(True, 3)
    live.skip(4)
    both = ec.ResponseData.combine([data, live.log])
    assert both.responses.loc["new"].dropna().to_dict() == {answered: 1}
    assert both.times.loc["new"].sum() == 7


@pytest.mark.parametrize(
    "name", ["credential_form1", "spatial_rotation", "piaac_literacy", "mars_calibration"]
)
def test_real_data_needs_no_arguments(real_data, name):
    data = read_data(real_data / name / "responses.csv", times=real_data / name / "times.csv")
    assert data.name == name
    for ours, file in ((data.responses, "responses.csv"), (data.times, "times.csv")):
        np.testing.assert_array_equal(ours, pd.read_csv(real_data / name / file, index_col=0))
