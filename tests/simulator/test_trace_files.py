"""What is read from a trace, and what is said about one that is unclear."""

import gzip

import pytest

from scheduler.simulator.errors import InputError
from scheduler.simulator.machines import node_items
from scheduler.simulator.traces import formats, jobs
from scheduler.simulator.traces.formats import read_trace
from scheduler.simulator.traces.jobs import Job
from scheduler.simulator.traces.swf import in_pods

CLEAN = """job,submit,runtime,requested_time,pods,cpu,memory,queue
é,0,90.5,5400,1,2.5,1.5Gi,root.ml
b,1.125,60,,4,500m,0,
"""
JOBS = [
    Job("é", 0, 90.5, (("cpu", 2500), ("memory", 3 * 2**29)), 1, 5400, "root.ml"),
    Job("b", 1.125, 60, (("cpu", 500),), 4),
]
HEADER, FIRST, SECOND = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("root,ml", "root.ml")
SAVED = {
    "clean": CLEAN.encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": f"sep=;\n{GERMAN}".encode(),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()
    ).encode(),
    "a title and blank rows": f"Jobs, March\n\n{HEADER}\n,,,,,,,\n{FIRST}\n\n{SECOND}".encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "an empty column": CLEAN.replace("\n", ",\n").encode(),
    "titles": CLEAN.replace(
        HEADER, "Job ID,Submit Time,Run time (s),TIMELIMIT,Pods,CPUs,Mem,Queue"
    ).encode(),
    "another order": f"{HEADER}\n{SECOND}\n{FIRST}\n".encode(),
    "clock times": CLEAN.replace("90.5,5400", "0:01:30.5,0-01:30:00").encode(),
    "units": CLEAN.replace("90.5,5400", "90.5s,1h30m").encode(),
}
SWF = """; Computer: Zürich
; MaxNodes: 4
; MaxProcs: 32
 1  0 5 100  4 -1 -1  4 200 -1 1  7  2 -1  1 -1 -1 -1
 2 10 5  50 -1 -1 -1 20  -1 -1 0 -1 -1 -1 -1 -1 -1 -1
 2 10 5  20 20 -1 -1 20  -1 -1 2 -1 -1 -1 -1 -1 -1 -1
 3 20 5  -1 -1 -1 -1  8 100 -1 5  7  2 -1  1 -1 -1 -1
"""


@pytest.mark.parametrize("name", ["jobs.csv", "<stdin>"])
@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_jobs(form, name):
    trace = read_trace(name, SAVED[form])
    assert (trace.jobs, trace.problems) == (JOBS, [])


def test_dates_devices_and_columns_of_no_interest():
    trace = read_trace(
        "t.csv",
        b"submit,runtime,gpu,example.com/fpga,priority,note\n"
        b"2026-03-31 14:00:00,1,2,,-5,x\n2026-03-31T16:01:00+02:00,1,,1,,y\n",
    )
    first, second = trace.jobs
    assert (first.name, first.request, first.priority) == ("line-2", (("nvidia.com/gpu", 2),), -5)
    assert (second.submit - first.submit, second.request) == (60, (("example.com/fpga", 1),))
    assert trace.problems == ["t.csv: these columns are not read: note"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5400", '"5,400"', ":2, column 4 (requested_time): in '5,400', the ',' could mark"),
        ("2.5", "2,5", ":2, column 9: the header has 8 cells, and this row has 9"),
        ("500m,0,\n", "50", ":3, column 7: the header has 8 cells, and this row has 6"),
        ("90.5", "", ":2, column 3 (runtime): is empty"),
        ("90.5", "-1", ":2, column 3 (runtime): '-1' is not a time"),
        ("90.5", "1:30", ":2, column 3 (runtime): '1:30' is not a time"),
        ("90.5", "nan", ":2, column 3 (runtime): 'nan' is not a time"),
        ("90.5", "1e30", "'1e30' is more than 10 years"),
        ("1.125", "01/02/2026", ":3, column 2 (submit): '01/02/2026' is neither seconds nor"),
        ("1.125", "2026-02-01", "Give all times in seconds, or all as dates"),
        (",4,", ",10001,", ":3, column 5 (pods): '10001' is not a whole number from 1 to 10,000"),
        ("1.5Gi", "4096", ":2, column 7 (memory): '4096' is less than 1Mi"),
        ("1.5Gi", "4 GB", ":2, column 7 (memory): '4 GB' is not a quantity"),
        ("500m", "0", ":3: the job asks for no cpu"),
        ("2.5", "", ":2, column 6 (cpu): is empty"),
        (SECOND, f"{SECOND}\nTotal,1.125,150.5,,5,3,0,", "'Total' is the sum of the others"),
        ("root.ml", "m l", ":2, column 8 (queue): 'm l' is not a queue's name"),
        ("root.ml", '"root.ml', ":2: not CSV, so check the quotes"),
        ("memory", "memroy", ":1, column 7: 'memroy' is not a known title. Did you mean memory?"),
        ("memory", "CPU", ":1, column 7 (CPU): repeats column 6"),
        ("runtime", "elapsed", ":1: the header has no column runtime"),
        (f"{FIRST}\n{SECOND}", "", ": has no job"),
    ],
)
def test_a_message_names_the_cause_and_the_place(old, new, message):
    with pytest.raises(InputError) as caught:
        read_trace("t.csv", CLEAN.replace(old, new).encode())
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"submit;runtime;cpu\n0;1.500;1\n", "could mark decimals or thousands"),
        ("t.csv", GERMAN.replace("5400", "5.400").encode(), "could mark decimals or thousands"),
        ("t.csv", CLEAN.encode("cp1252"), "t.csv:2: not UTF-8"),
        ("t.csv", b"submit,runtime,cpu\n46082.4166,1,1\n", "column 1 .* a number of days"),
        ("t.csv", b"submit,runtime,cpu\n" + b"1,2,1\n" * 4 + b"4,8,4", "'line-6' is the sum"),
        ("t.xlsx", b"PK", "Save the sheet as CSV"),
        ("t.swf.gz", gzip.compress(SWF.encode())[:-20], "cannot be unpacked"),
        ("t.swf", SWF.encode()[:-7], "t.swf:7: has 16 fields"),
        ("t.swf", SWF.replace("100  4", "1,5 4").encode(), r"t.swf:4, field 4 \(run time\): '1,5'"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read(name, content, message):
    with pytest.raises(InputError, match=message):
        read_trace(name, content)


def test_the_limits_on_size(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_JOBS", 1)
    with pytest.raises(InputError, match="more than 1 jobs"):
        read_trace("t.csv", CLEAN.encode())
    monkeypatch.setattr(formats, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="at most 1 MiB"):
        read_trace("t.swf.gz", gzip.compress(b" " * 2**21))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.swf", SWF.encode("latin-1")),
        ("log.swf.gz", gzip.compress(SWF.encode())),
        ("<stdin>", SWF.replace("\n", "\r\n").encode("utf-8-sig")),
    ],
    ids=["latin-1", "packed", "piped"],
)
def test_the_standard_workload_format(name, content):
    trace = read_trace(name, content)
    assert trace.nodes == "4:cpu=8000m,pods=110"
    assert list(in_pods(trace, 8000)) == [
        Job("1", 0, 100, (("cpu", 4000),), 1, 200, "q1", user="u7", group="g2"),
        Job("2", 10, 50, (("cpu", 6666),), 3),
    ]
    assert trace.problems == [
        f"{name}: left out lines for a part of a job's run: 1",
        f"{name}: left out jobs with no submit time, run time or processors: 1",
    ]


def test_manifests_are_no_trace():
    assert read_trace("<stdin>", b"# submit,runtime,cpu\nkind: Pod\n") is None
    assert read_trace("<stdin>", b'{"submit":[],"runtime":{}}') is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("32", "not of the form"),
        ("2:cpu=1,5", "not of the form"),
        ("2:cores=4", "'cores' is not cpu"),
        ("2:cpu=4,memory=64", "Give a unit"),
        ("2:gpu=0.5", "not a whole number"),
        ("50001:cpu=1", "more than 50,000 nodes"),
    ],
)
def test_a_slip_in_the_nodes(text, message):
    with pytest.raises(InputError, match=message):
        list(node_items("--nodes", [text]))
