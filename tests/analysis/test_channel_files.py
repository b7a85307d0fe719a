import pytest

from evio2arrow.analysis.channel_files import read_channel_file
from evio2arrow.engine.connection import Engine
from evio2arrow.errors import InputError
from tests.build import write

ENGINE = Engine(threads=1)
CLEAN = "crate,slot,channel,sector\n7,10,0,2\n25,20,15,5\n"


def read(folder, text):
    return read_channel_file(write(folder / "wires.csv", text if isinstance(text, bytes) else text.encode()), ENGINE)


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
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"wires.csv, {message}"):
        read(tmp_path, text)
