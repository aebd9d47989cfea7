"""Any one change that `h5dump -p` or `ncdump -s` shows, addresses apart, is a difference.

A file is made of one choice for each feature. Two files share all choices but one.
"""

import itertools
import re

import h5py
import numpy as np
import pytest
from h5py import h5a, h5d, h5p, h5s, h5t
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import explorer
from tests.helpers.programs import run_program


def altered(kind, **properties):
    kind = kind.copy()
    for name, value in properties.items():
        getattr(kind, f"set_{name}")(value)
    return kind


def opaque(tag):
    return altered(h5t.create(h5t.OPAQUE, 4), tag=tag)


def enum(**members):
    return h5py.enum_dtype(members, "i1")


TYPES = [
    *(h5t.STD_I8LE, h5t.STD_I8BE, h5t.STD_U8LE, h5t.STD_B8LE, h5t.STD_I32LE, h5t.STD_I32BE, h5t.IEEE_F32LE),
    altered(h5t.STD_I32LE, precision=24),
    *(opaque(b"one"), opaque(b"two")),
    *(altered(h5t.C_S1, size=4, strpad=pad) for pad in (h5t.STR_NULLTERM, h5t.STR_NULLPAD, h5t.STR_SPACEPAD)),
    *(altered(h5t.C_S1, size=4, cset=h5t.CSET_UTF8), altered(h5t.C_S1, size=5)),
    *(
        h5t.py_create(np.dtype(each), logical=True)
        for each in (
            *(h5py.string_dtype(), h5py.string_dtype("ascii"), h5py.vlen_dtype("i2"), h5py.vlen_dtype("i4")),
            *(enum(on=0, off=1), enum(on=1, off=0), [("a", enum(on=0))], [("a", enum(off=0))]),
            *([("a", "<i2")], [("a", ">i2")], [("b", "<i2")], ("i2", (1,)), "i2", h5py.ref_dtype, h5py.regionref_dtype),
        )
    ),
]


def stored_with(file, settings):
    creation = h5p.create(h5p.DATASET_CREATE)
    for name, *arguments in settings:
        getattr(creation, f"set_{name}")(*arguments)
    dataset = h5d.create(file.id, b"stored", h5t.STD_I16LE, h5s.create_simple((4,)), creation)
    if creation.get_fill_time() == h5d.FILL_TIME_NEVER:  # Otherwise h5dump would print memory that was never set.
        h5py.Dataset(dataset)[...] = 0


def virtual(file, choice):
    layout = h5py.VirtualLayout((2,), "i8")
    layout[:] = h5py.VirtualSource(".", choice[0], (3,))[choice[1] : choice[1] + 2]
    file.create_virtual_dataset("virtual", layout)


def scale(file, paths):
    dataset = file.create_dataset("scaled", data=[0, 0, 0])
    for path in paths:
        dataset.dims[0].attach_scale(file[path])


def reference(file, choice):
    return file[choice[0]].ref if len(choice) == 1 else file[choice[0]].regionref[choice[1]]


def references(file, choice):
    dtype = h5py.ref_dtype if len(choice) == 1 else h5py.regionref_dtype
    file.create_dataset("references", data=[reference(file, choice)], dtype=dtype)


def with_named_type(file, name):
    file["t1"] = file["t2"] = np.dtype("i4")
    file.create_dataset("typed", (1,), file[name] if name else "i4")


def link(file, choice):
    file["link"] = file[choice] if isinstance(choice, str) else choice


CHUNKS = ("chunk", (2,))
TARGETS = [("a/x",), ("b/x",), ("a/x", np.s_[:1]), ("a/x", np.s_[1:2]), ("b/x", np.s_[:1]), ("a/x", np.s_[[0, 2]])]
HDF5_FEATURES = {
    "type": (lambda file, kind: h5d.create(file.id, b"v", kind, h5s.create_simple((2,))), TYPES),
    "attribute type": (lambda file, kind: h5a.create(file.id, b"t", kind, h5s.create(h5s.SCALAR)), TYPES),
    "named type": (lambda file, kind: kind.copy().commit(file.id, b"named"), TYPES),
    "use of a named type": (with_named_type, [None, "t1", "t2"]),
    "attribute": (
        lambda file, value: file["a"].attrs.create("value", value),
        [
            *(0.0, -0.0, [0.0], [[0.0]], h5py.Empty("f8"), np.empty(0), "", h5py.Empty("S1"), "a", ["a"]),
            *(np.bytes_(b"\xe9"), np.bytes_(b"\xe8"), "x" * 300 + "a", "x" * 300 + "b"),
            *(np.r_[np.ones(2000), 0.0], np.r_[np.ones(2000), -0.0]),
        ],
    ),
    "hidden attribute": (lambda file, value: file["b"].attrs.create("_Netcdf4Dimid", value), [0, 1]),
    "values": (
        lambda file, data: file.create_dataset("values", data=data).attrs.update(_FillValue=-9.0, valid_max=5.0),
        [[0.0], [-0.0], [-9.0], [np.nan], [6.0], [7.0], 0.0, h5py.Empty("f8"), np.empty(0)],
    ),
    "growth": (
        lambda file, most: file.create_dataset("growing", (2,), "i1", chunks=(1,), maxshape=(most,)),
        [2, 5, 6, None],
    ),
    "written": (
        lambda file, stop: file.create_dataset("part", (4,), "i1", chunks=(2,)).__setitem__(np.s_[:stop], 0),
        [0, 2, 4],
    ),
    "storage": (
        stored_with,
        [
            *([], [("layout", h5d.COMPACT)], [CHUNKS], [("chunk", (4,))], [CHUNKS, ("shuffle",)]),
            *([CHUNKS, ("deflate", 0)], [CHUNKS, ("deflate", 1)], [CHUNKS, ("fletcher32",)]),
            *([CHUNKS, ("scaleoffset", 2, 3)], [CHUNKS, ("scaleoffset", 2, 4)]),
            *([("fill_time", h5d.FILL_TIME_ALLOC)], [("alloc_time", h5d.ALLOC_TIME_EARLY)]),
            [("fill_value", np.zeros(1, "i2"))],
            *([("fill_time", h5d.FILL_TIME_NEVER), ("fill_value", np.full(1, n, "i2"))] for n in (1, 2)),
            *([("external", b"zeros.bin", offset, 8)] for offset in (0, 8)),
        ],
    ),
    "virtual": (virtual, [("a/x", 0), ("a/x", 1), ("b/x", 0)]),
    "scales": (scale, [(), ("a/x",), ("b/x",), ("a/x", "b/x")]),
    "references": (references, TARGETS),
    "attribute reference": (lambda file, choice: file["b"].attrs.create("to", reference(file, choice)), TARGETS),
    "link": (link, ["a", "b", "a/x", "b/x", [1, 1, 1], h5py.SoftLink("/a"), h5py.SoftLink("/b"), h5py.SoftLink("/c")]),
    "comment": (lambda file, choice: file["/"].id.set_comment(*choice), [(b"a", b"1"), (b"a", b"2"), (b"a/x", b"1")]),
}


def write_hdf5(path, choices):
    (path.parent / "zeros.bin").write_bytes(bytes(16))
    with h5py.File(path, "w") as file:
        for name in ("a/x", "b/x"):
            file.create_dataset(name, data=[1, 1, 1]).make_scale("x")
        for feature, number in choices.items():
            make, options = HDF5_FEATURES[feature]
            make(file, options[number])


def dump_hdf5(path):
    text = run_program("h5dump", "-p", "-R", path.name, cwd=path.parent).partition("\n")[2]
    return re.sub(r"(OFFSET|DATASET|GROUP) \d+(?=\n| \")", r"\1", text)


CDL = """netcdf a {{ {types}
dimensions: {dimensions} {unused}
variables: {variables} float v(x); {storage} {attributes} {text}
:_Format = "{format}";
data: v = {values}; {group} }}"""
CLASSIC_FEATURES = {
    "format": ["classic", "64-bit offset", "netCDF-4", "netCDF-4 classic model"],
    "dimensions": ["x = 2; y = 2;", "y = 2; x = 2;", "x = UNLIMITED; y = 2;"],
    "unused": ["", "z = 1;", "z = 2;", "w = 1;"],
    "variables": [
        "int a(y); int b;",
        "int b; int a(y);",
        "int a(x); int b;",
        "short a(y); int b;",
        "char a(y); int b;",
    ],
    "attributes": ["", "v:a = 1; v:b = 2;", "v:b = 2; v:a = 1;", "v:a = 1s; v:b = 2;", "v:a = 0.;", "v:a = -0.;"],
    "text": [rf':t = "{each}";' for each in ("", "a", r"\351", r"\350", r"a\000b", r"a\000c")],
    "values": ["0, 1", "-0., 1", "_, 1", "NaN, 1"],
}
NETCDF4_FEATURES = CLASSIC_FEATURES | {
    "format": ["netCDF-4"],
    "types": ["", *(f"types: {each};" for each in ("int(*) t", "float(*) t", "opaque(2) t", "opaque(3) t"))]
    + [f"types: byte enum t {{{each}}};" for each in ("on = 0, off = 1", "on = 1, off = 0")],
    "text": [*CLASSIC_FEATURES["text"], 'string :t = "a";'],
    "storage": [
        *("", 'v:_NoFill = "true";', 'v:_Endianness = "big";', "v:_ChunkSizes = 1;", "v:_ChunkSizes = 2;"),
        *(
            f"v:_ChunkSizes = 2; v:{each};"
            for each in ("_DeflateLevel = 1", "_DeflateLevel = 2", '_Fletcher32 = "true"')
        ),
    ],
    "group": [
        "",
        *(
            f"group: g {{ dimensions: y = {length}; variables: int u({dim}); }}"
            for length, dim in ((2, "y"), (2, "/y"), (3, "/y"))
        ),
    ],
}


def netcdf_writer(features):
    def write(path, choices):
        chosen = {name: options[choices.get(name, 0)] for name, options in features.items()}
        path.with_suffix(".cdl").write_text(CDL.format(**dict.fromkeys(NETCDF4_FEATURES, "") | chosen))
        run_program("ncgen", "-o", path, path.with_suffix(".cdl"))

    return write


def dump_netcdf(path):
    return run_program("ncdump", "-s", path).partition("\n")[2]


FAMILIES = {
    "hdf5": ({name: options for name, (_, options) in HDF5_FEATURES.items()}, write_hdf5, dump_hdf5),
    "classic": (CLASSIC_FEATURES, netcdf_writer(CLASSIC_FEATURES), dump_netcdf),
    "netcdf4": (NETCDF4_FEATURES, netcdf_writer(NETCDF4_FEATURES), dump_netcdf),
}


@pytest.mark.parametrize(
    ("family", "feature"),
    [(family, name) for family, (features, *_) in FAMILIES.items() for name in features if len(features[name]) > 1],
)
def test_neighbouring_choices_differ(tmp_path, family, feature):
    features, write, dump = FAMILIES[family]
    paths = [tmp_path / f"{number}.nc" for number in range(len(features[feature]))]
    for number, path in enumerate(paths):
        write(path, {feature: number})
    assert len(set(map(dump, paths))) > 1
    assert [(a.name, b.name) for a, b in itertools.pairwise(paths) if not explorer.diff(a, b)] == []


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings.default.max_examples // 3, phases=[Phase.generate])
@given(data=st.data())
def test_any_one_change_is_reported(tmp_path_factory, family, data):
    (features, write, dump), folder = FAMILIES[family], tmp_path_factory.mktemp("dumps")
    numbers = {name: st.integers(0, len(options) - 1) for name, options in features.items()}
    choices, feature = data.draw(st.fixed_dictionaries(numbers)), data.draw(st.sampled_from(list(features)))
    write(folder / "a.nc", choices)
    write(folder / "b.nc", choices | {feature: data.draw(numbers[feature])})
    found = explorer.diff(folder / "a.nc", folder / "b.nc")
    assert bool(found) == (dump(folder / "a.nc") != dump(folder / "b.nc")), found


def test_the_sign_of_a_nan_is_a_difference(tmp_path):
    for name, sign in (("a", 1), ("b", -1)):
        with h5py.File(tmp_path / name, "w") as file:
            file["v"] = file.attrs["x"] = np.copysign([np.nan], sign)
    found = explorer.diff(tmp_path / "a", tmp_path / "b")
    assert [(each.path, each.kind) for each in found] == [("/", "attribute"), ("/v", "encoding")]
