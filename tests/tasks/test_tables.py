import gzip
import json
import zipfile

import pandas as pd
import polars as pl
import pytest

from unswayed.errors import InputError
from unswayed.tasks.readers import workbook
from unswayed.tasks.readers.tables import ROW, read_table

WANTED = ["item_id", "text"]
CELLS = [("1", 'Café, "naïve";\nit’s 5 €'), ("2", "None"), ("3", None)]
CLEAN = 'item_id,text\n1,"Café, ""naïve"";\nit’s 5 €"\n2,None\n3,\n'
RECORDS = [{"item_id": int(id), "text": text} for id, text in CELLS]


def read(folder, name, content, wanted=WANTED):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(folder / name, wanted)


def separated(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"é{delimiter}", "é,")


SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": separated(";"),
    "tabs.tsv": separated("\t"),
    "spaces.csv": separated(", "),
    "hint.csv": "sep=;\n" + separated(";"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": separated("\t").encode("utf-16"),
    "windows.CSV": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Export, week 3, text\n\n" + CLEAN + ",\n\n",
    "header.csv": CLEAN.replace("item_id,text", " Item ID ,TEXT,,"),
    "list.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)).replace("text", "Text", 1),
    "packed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "packed.json.GZ": gzip.compress(json.dumps({"rows": RECORDS}).encode(), mtime=0),
    "packed.parquet.gz": gzip.compress(pd.DataFrame(RECORDS).to_parquet(), mtime=0),
    "lists.json": json.dumps(pl.DataFrame(RECORDS).to_dict(as_series=False)),
    **{
        f"{orient}.json": pd.DataFrame(RECORDS, index=[7, 3, 5]).to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(name, tmp_path):
    assert read(tmp_path, name, SAVED[name]).frame.select(WANTED).rows() == CELLS


def test_parquet_reads_as_text_too(tmp_path):
    frame = pl.DataFrame(RECORDS).with_columns(p=pl.lit([-0.1, None]), gold=float("nan"))
    frame.write_parquet(tmp_path / "t[1].parquet")
    table = read_table(tmp_path / "t[1].parquet", [*WANTED, "p", "gold"])
    assert table.frame.rows() == [(n, *cells, "[-0.1, null]", None) for n, cells in enumerate(CELLS, 1)]


def save_workbook(path, sheets):
    """The least that makes an xlsx file. Each sheet maps a row's number to its cells, from column B.

    A pair is a number with its style: 1 for a date, and 2 for a time.
    """

    def cell(at, value):
        if isinstance(value, str):
            return f'<c r="{at}" t="inlineStr"><is><t>{value}</t></is></c>'
        if isinstance(value, tuple):
            return f'<c r="{at}" s="{value[1]}"><v>{value[0]}</v></c>'
        return f'<c r="{at}" s="1"/>' if value is None else f'<c r="{at}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as book:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="r"><sheets>{listed}</sheets></workbook>')
        styles = "".join(f'<xf numFmtId="{id}"/>' for id in (0, 14, 20))
        book.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        for file, links in {
            "_rels/.rels": [("book", "officeDocument", "xl/workbook.xml")],
            "xl/_rels/workbook.xml.rels": [(name, "worksheet", f"worksheets/{name}.xml") for name in sheets],
        }.items():
            tags = "".join(f'<Relationship Id="{a}" Type="{kind}/{b}" Target="{c}"/>' for a, b, c in links)
            book.writestr(file, f"<Relationships>{tags}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(
                f'<row r="{n}">{"".join(cell(f"{chr(66 + i)}{n}", v) for i, v in enumerate(row))}</row>'
                for n, row in rows.items()
            )
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    path = tmp_path / "book.xlsx"
    data = {2: ["Export"], 4: WANTED} | {n: list(record.values()) for n, record in enumerate(RECORDS, 5)}
    save_workbook(path, {"Empty": {}, "Notes": {1: ["Read me"]}, "Data": data})
    assert read_table(path, WANTED).frame.rows() == [(n, *cells) for n, cells in enumerate(CELLS, 5)]

    save_workbook(path, {"May": data, "June": {1: WANTED, 2: [9, "x"]}})
    assert read_table(path, WANTED, sheet="June").frame.rows() == [(2, "9", "x")]
    with pytest.raises(InputError, match="'May', 'June' all have the columns"):
        read_table(path, WANTED)
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read_table(path, WANTED, sheet="Jun")


def test_a_workbooks_cell_keeps_its_value(tmp_path):
    cells = {
        1e-10: "1e-10",
        6.626e-34: "6.626e-34",
        1.0000000001: "1.0000000001",
        0.1 + 0.2: "0.3",
        12345678901: "12345678901",
        (25404, 1): "1969-07-20",
        (25404.5, 1): "1969-07-20 12:00:00",
        (0.5, 2): "12:00",
        (0, 2): "00:00",
    } | {text: text for text in ("007", "1.10", "1e-10", "NaN", "1899-12-31 00:00:00")}
    save_workbook(tmp_path / "b.xlsx", {"S": dict(enumerate(([each] for each in ["text", *cells]), 1))})
    assert read_table(tmp_path / "b.xlsx", ["text"]).frame["text"].to_list() == list(cells.values())


def test_a_workbook_is_measured_before_it_is_read(tmp_path, monkeypatch):
    path, data = tmp_path / "book.xlsx", {1: WANTED, 2: [9, "x"]}
    save_workbook(
        path, {"Data": data | {2**20: [None] * 20}, "Stray": {1: ["a"], 2**20: [None] * 20 + [" "]}}
    )
    assert read_table(path, WANTED, sheet="Data").frame.rows() == [(2, "9", "x")]
    with pytest.raises(InputError, match=r"sheet 'Stray'.*cell V1048576.*more than 5,000,000 cells"):
        read_table(path, WANTED)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=r"unpacks to [\d,]+ bytes; the limit is 1,000"):
        read_table(path, WANTED, sheet="Data")


def test_an_opendocument_sheet_is_measured_with_its_repeats(tmp_path):
    def save(last):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
        gap = '<table:table-cell table:number-columns-repeated="1000"/>'
        rows = [(1, cell("text")), (1, cell("x") + gap), (10**6, gap), (1, gap + last.format(cell("y")))]
        xml = "".join(
            f'<table:table-row table:number-rows-repeated="{n}">{r}</table:table-row>' for n, r in rows
        )
        with zipfile.ZipFile(tmp_path / "b.ods", "w") as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest/>")
            book.writestr("content.xml", f'<all><table:table table:name="S">{xml}</table:table></all>')
        return tmp_path / "b.ods"

    assert read_table(save(""), ["text"]).frame.rows() == [(2, "x")]
    with pytest.raises(InputError, match=r"sheet 'S'.*row 1000003, column 1001"):
        read_table(save("{}"), ["text"])


@pytest.mark.parametrize(
    "texts", [['"Go away', "Hello", 'It is 15"', "Bye"], ['"Hi" she said', "Bye"], ['"a']]
)
def test_a_tsv_file_without_quoting_keeps_every_row(texts, tmp_path):
    table = read(tmp_path, "t.tsv", "text\titem_id\n" + "".join(f"{text}\t1\n" for text in texts))
    assert table.frame["text"].to_list() == texts
    assert table.notes == ("each line is read as a row, and its quotation marks as text",)


def test_a_quoted_cell_that_may_have_swallowed_rows_is_named(tmp_path):
    assert read(tmp_path, "t.csv", CLEAN).notes == ()
    (note,) = read(tmp_path, "t.csv", 'text,item_id\na,1\n"Go away,2\nHello,3\nIt is 15",4\n').notes
    assert "each look like a row (row 3)" in note


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_without_a_header_columns_have_numbers(delimiter, tmp_path):
    rows = [["1", "2", "3"], ["Well, what", "a", "b"], ["Why; or how", "c", "d"]]
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", sep=delimiter, header=False, index=False)
    save_workbook(tmp_path / "t.xlsx", {"Empty": {}, "S": dict(enumerate(rows, 1))})
    expected = [(n, row[0], row[2]) for n, row in enumerate(rows, 1)]
    assert read_table(tmp_path / "t.csv", ["1", "3"], header=False).frame.rows() == expected
    assert read_table(tmp_path / "t.xlsx", ["2", "4"], header=False).frame.rows() == expected


@pytest.mark.parametrize(("name", "numbers"), [("title.csv", [4, 5, 6]), ("lines.jsonl", [1, 3, 5])])
def test_rows_keep_their_numbers(name, numbers, tmp_path):
    assert read(tmp_path, name, SAVED[name]).frame[ROW].to_list() == numbers


def test_a_long_file_loses_no_row(tmp_path):
    table = read(tmp_path, "t.csv", "item_id,text\n" + "".join(f"{n},x\n" for n in range(2, 5000)))
    assert table.frame.select(ROW, "item_id").rows() == [(n, str(n)) for n in range(2, 5000)]


def test_a_column_is_optional_until_required(tmp_path):
    table = read(tmp_path, "t.csv", CLEAN, ["item_id", "txet"])
    assert table.frame.columns == [ROW, "item_id"]
    with pytest.raises(InputError, match=r"t\.csv: unknown column 'txet'. Did you mean 'text'"):
        table.require(["txet"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "has no rows"),
        ("t.csv", "item_id,text\n", "has no rows"),
        ("t.csv", "item_id,text\n1,a, b\n", "row 2: has 3 cells"),
        ("t.csv", 'item_id,text\n1,"a\n2,b\n', "line 2: a cell opens with a quotation mark"),
        ("t.csv", "text,item_id,text\na,1,b\n", "columns 1 and 3 are both named 'text'"),
        ("t.jsonl", '{"text": "a"}\n{"text": }\n', "row 2: broken JSON at character 10"),
        ("t.jsonl", '{"text": "a"}\n3\n', "row 2: expected keys with values"),
        ("t.jsonl", '{"text": "\\ud83d"}', "half of a Unicode character"),
        ("t.json", '{"a": [{}], "b": [{}]}', "one list of records"),
        pytest.param("t.json", "[" * 200_000, "too deep", id="deep"),
        ("t.json", '{"text": ["a", "b"], "item_id": [1]}', "'text' has 2, 'item_id' has 1"),
        ("t.json", '{"columns": ["text"], "data": [["a", "b"]]}', "not every row"),
        ("t.parquet", CLEAN, "not readable Parquet"),
        ("t.xlsx", CLEAN, "not a readable workbook"),
        ("t.docx", CLEAN, "must end in"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(name, content, message, tmp_path):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)
