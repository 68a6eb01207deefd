"""Which folders may include which headers."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def folders_that_include(pattern):
    include = re.compile(rf'^#include [<"]({pattern})', re.MULTILINE)
    sources = [path for top in ("cuda", "engine", "gst") for path in (CHECKOUT / top).rglob("*.[ch][pu]*")]
    return {str(path.parent.relative_to(CHECKOUT)) for path in sources if include.search(path.read_text())}


def tops(folders):
    return {folder.split("/")[0] for folder in folders}


def test_only_the_elements_depend_on_gstreamer():
    assert tops(folders_that_include("gst/")) == {"gst"}


def test_the_kernels_use_only_the_core_of_the_engine():
    assert tops(folders_that_include("engine/(?!core/)")) == {"engine", "gst"}


def test_the_core_depends_on_no_other_folder():
    assert "engine/core" in folders_that_include("engine/core/")
    assert "engine/core" not in folders_that_include("cuda/|engine/(?!core/)")


def test_only_a_task_knows_its_own_folder():
    assert {folder.split("/families")[0] for folder in folders_that_include("engine/tasks/detect/")} <= {
        "engine/tasks",
        "engine/tasks/detect",
        "gst/detect",
    }


def test_only_its_front_end_depends_on_torchscript():
    assert folders_that_include(r"torch/(csrc/jit/|script\.h|jit\.h|torch\.h)") == {"engine/model/torchscript"}


def test_no_back_end_depends_on_that_front_end():
    assert folders_that_include("engine/model/torchscript/") == {"engine/model", "engine/model/torchscript"}


def test_only_the_back_end_and_front_ends_depend_on_libtorch():
    assert folders_that_include("ATen/|c10/|caffe2/|torch/") == {"engine/backends/libtorch", "engine/model/torchscript"}


def test_the_compiler_depends_on_no_back_end_or_front_end():
    assert "engine/compiler" in folders_that_include("engine/core/")
    assert "engine/compiler" not in folders_that_include("engine/(backends|model)/")
