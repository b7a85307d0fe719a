import polars as pl
import pytest

from evio2arrow.analysis.channel_files import read_calibration, read_channel_file, read_excluded
from evio2arrow.engine.connection import Engine
from evio2arrow.errors import InputError
from tests.build import write

ENGINE = Engine(threads=1)
CLEAN = "crate,slot,channel,sector\n7,10,0,2\n25,20,15,5\n"


def read(folder, text, reader=read_channel_file, *more):
    path = write(folder / "wires.csv", text if isinstance(text, bytes) else text.encode())
    return pl.DataFrame(reader(path, ENGINE, *more))


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by blanks": "  crate slot\tchannel  sector \n 7\t\t10  0 2\n25 20 15 5",
    "blanks after commas": CLEAN.replace(",", ", "),
    "names of two words": CLEAN.replace("crate", "ROC ID").replace("5\n", "5.0 #new\n"),
    "capitals": CLEAN.upper(),
    "Excel": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n") + ";;;;;\r\n",
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "comments": "# crate, slot, channel of ECAL\n\n" + CLEAN.replace("2\n", "2 # new, 2 of 3\n\n  # 7,9,1,1\n"),
    "title": "Cabling of 1 2 2026, by crate,,,\n,,,\n" + CLEAN,
    "quotes": '"crate","slot","channel","sector"\n"7","10","0","2"\n25,20,15,5\n',
    "pandas": ",rocid,slot,chan,sector\n0,7.0,10,0,2\n1,25.0,20,15,5\n",
    "ports, in another order": "sector,channel,port,roc\n2,0,1,7\n5,15,16,25\n",
    "a comment after the header": CLEAN.replace("sector", 'sector # of 6, as in "the map'),
    "rows numbered under #": "#,crate,slot,channel,sector\n1,7,10,0,2\n2,25,20,15,5\n",
    "CCDB": "#meta variation: default\n#& crate slot channel sector\n 7 10 0 2\n 25 20 15 5\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_clean_table(tmp_path, name):
    assert read(tmp_path, VARIANTS[name]).to_dict(as_series=False) == {
        "roc": [7, 25],
        "port": [1, 16],
        "channel": [0, 15],
        "sector": [2, 5],
    }


def test_a_ccdb_dump_with_no_names_has_the_clas12_columns(tmp_path):
    table = read(tmp_path, "# /daq/tt/ec\n7 10 0 2 4 36 0\n8 11 127 2 4 36 2\n")
    assert table.columns == ["roc", "port", "channel", "sector", "layer", "component", "order"]
    assert table.rows() == [(7, 1, 0, 2, 4, 36, 0), (8, None, 127, 2, 4, 36, 2)]


@pytest.mark.parametrize("text", ["roc,port,channel,x,n\n7,1,0,~1.5,~2\n", "roc;port;channel;x;n\n7;1;0;~1,5;~2\n"])
def test_a_typeset_minus_is_a_minus(tmp_path, text):
    assert read(tmp_path, text.replace("~", "\N{MINUS SIGN}")).select("x", "n").rows() == [(-1.5, -2)]


def test_text_stays_as_it_is(tmp_path):
    table = read(tmp_path, 'roc,port,channel,gain,note\n7,1,0,1.5,"it\'s, as , said # here"\n7,1,1,,PMT #3\n')
    assert table.select("gain", "note").rows() == [(1.5, "it's, as , said # here"), (None, "PMT #3")]


def test_a_list_may_be_empty(tmp_path):
    assert read(tmp_path, "rocid,slot,channel\n").shape == (0, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# a\n\n" + CLEAN + "\n7,10,0,3\n", "line 7: crate 7, slot 10, channel 0 is already on line 4"),
        ("# a\ncrate,channel,sector\n7,0,1\n", "line 2: no column is named slot or port"),
        ("crate,slot\n7,10\n", "line 1: no column is named channel"),
        ("7,10,0\n7,10,1\n", "line 1: a header must come first"),
        ("", "line 1: a header must come first"),
        (CLEAN + "7,ten,1,1\n", "line 4: slot must be a whole number from 0 to 65535, not 'ten'"),
        (CLEAN + "#N/A,10,1,1\n", "line 4: crate must be"),
        (CLEAN + "7,10,1.5,1\n", "line 4: channel must be"),
        (CLEAN + "7,10,-1,1\n", "line 4: channel must be"),
        (CLEAN + "7,10\n", "line 4: channel must be"),
        (CLEAN + "7,10,1,1,1\n", "line 4: there are more values"),
        (CLEAN + '7,10,1,"a\n', "line 4: a quotation mark"),
        ("roc slot channel a b\n7 10 1 5\n", "line 2: there are fewer values"),
        ("roc,slot,Slot,channel\n", "line 1: two columns are named slot"),
        ("roc,slot,port,channel\n7,10,2,0\n", "line 2: port 2 is not in slot 10"),
        (CLEAN.encode() + b"# caf\xe9\n", "line 4: this is not UTF-8"),
        (CLEAN + '7,10,1,"a\n7,10,2,"b"\n', "line 4: a quotation mark"),
        ('roc,port,channel,note\n7,1,0,"a\n\nb"\n7,1,x,c\n', "line 5: channel must be"),
        (CLEAN + "7,10,1,2x\n", "line 4: sector is a column of numbers, but has '2x'"),
        (CLEAN + CLEAN, "line 4: crate must be"),
        ("crate,slot,channel\n" + "".join(f"7,10,{n}\n" for n in range(1, 17)), "line 17: crate 7 has a channel 16"),
        ("crate,slot,channel\n7,3,99\n" + "".join(f"7,10,{n}\n" for n in range(1, 17)), "line 18: crate 7 has a"),
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"wires.csv, {message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("names", "values", "expected"),
    [
        ("PMT #,sector", "5,2", {"pmt_#": 5, "sector": 2}),
        ("sector,PMT #", "2,5", {"sector": 2, "pmt_#": 5}),
        (" # hits,PMT # old,sector", "9,5,2", {"hits": 9, "pmt_#_old": 5, "sector": 2}),
        ("note,sector", "cable #a,2", {"note": "cable #a", "sector": 2}),
        ("note,sector", '"two\n# ""lines""",2', {"note": 'two\n# "lines"', "sector": 2}),
        ("line,id", "3,123456789012345678", {"line": 3, "id": 123456789012345678}),
    ],
)
def test_names_and_values_are_whole(tmp_path, names, values, expected):
    table = read(tmp_path, f"roc,port,channel,{names}\n7,1,0,{values}\n")
    assert table.to_dicts() == [{"roc": 7, "port": 1, "channel": 0} | expected]


def test_a_mark_for_no_value_leaves_a_column_of_numbers(tmp_path):
    assert read(tmp_path, CLEAN + "7,10,1,#N/A\n7,10,2,n/a\n")["sector"].to_list() == [2, 5, None, None]


def test_other_modules_have_more_channels(tmp_path):
    listed = read(tmp_path, "rocid,slot,channel\n44,9,16\n8,9,16\n8,9,127\n", read_excluded)
    assert listed.rows() == [(44, 3, 16), (8, 3, 16), (8, 3, 127)]


@pytest.mark.parametrize("kind", ["csv", "parquet", "json"])
def test_of_a_full_table_only_the_hot_rows_are_excluded(tmp_path, kind):
    rows = [(1, 7, 1, 10, 0, "ok"), (1, 7, 1, 10, 1, "hot"), (2, 7, 1, 10, 1, "hot"), (1, 7, 17, None, 2, "dead")]
    table = pl.DataFrame(rows, ["run", "roc", "port", "slot", "channel", "status"], orient="row")
    getattr(table, f"write_{kind}")(path := tmp_path / f"all[1].{kind}")
    assert read_excluded(path, ENGINE).to_pylist() == [{"roc": 7, "port": 1, "channel": 1}]


def test_a_status_that_is_not_ours_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: only rows whose status is hot"):
        read(tmp_path, "roc,port,channel,status\n7,1,0,noisy\n", read_excluded)


@pytest.mark.parametrize(
    "text",
    [
        "roc,slot,channel,t_offset_ns,gain,note\n7,10,0,-1.5,2,1\n7,10,1,,0.25,x\n",
        "crate;port;channel;time_offset;gain\n7;1;0;-1,5;2\n7;1;1;;0,25\n",
        "#& sector layer component a0 a1 gain\n2 4 1 -1.5 9 2\n2 4 2 nan 9 0.25\n6 1 1 3 9 1\n",
    ],
)
def test_a_calibration_has_offsets_and_gains_by_channel(tmp_path, text):
    cabling = read(tmp_path, "7 10 0 2 4 1 0\n7 10 1 2 4 2 0\n8 10 99 2 4 1 2\n").to_arrow()
    table = read(tmp_path, text, read_calibration, cabling)
    assert table.columns == ["roc", "port", "channel", "t_offset_ns", "gain"]
    assert table.rows() == [(7, 1, 0, -1.5, 2.0), (7, 1, 1, None, 0.25)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("roc,port,channel\n7,1,0\n", "line 1: no column is named t_offset_ns"),
        ("roc,port,channel,fadc_offset,gain\n7,1,0,3,1\n", "fadc_offset is not taken"),
        ("roc,port,channel,a0\n7,1,0,3 ns\n7,1,1,4 ns\n", "line 2: a0 is a column of numbers, but has '3 ns'"),
        ("roc,port,channel,a0\n7,1,0,3,5\n", "line 2: there are more values"),
        ("roc;port;channel;a0\n7;1;0;3,5\n7;1;1;1.200\n", "line 3: a0 is a column of numbers"),
        ("roc,port,channel,gain\n7,1,0,-1\n", "line 2: a gain cannot be negative"),
        ("sector layer component a0\n1 1 1 3\n", "--cabling"),
    ],
)
def test_a_calibration_is_not_guessed_at(tmp_path, text, message):
    with pytest.raises(InputError, match=f"wires.csv.*{message}"):
        read(tmp_path, text, read_calibration)
