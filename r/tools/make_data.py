"""Write the R package's data sets from the Python package's: python r/tools/make_data.py"""

from pathlib import Path

import rpy2.rinterface as ri

import cegformula as cf
from cegformula.rbridge import outgoing, wire

ri.initr()
save = ri.evalr("""function(packed, name, file) {
    assign(name, `attr<-`(unserialize(packed), "source", NULL))
    save(list = name, file = file, compress = "xz", version = 2)
}""")
for name in cf.datasets._SOURCES:
    data = cf.datasets.load(name)
    data = data.astype(dict.fromkeys(data.select_dtypes(exclude="number"), "category"))
    packed = ri.ByteSexpVector.from_memoryview(memoryview(wire.write(outgoing.value(data))))
    save(packed, name, str(Path(__file__).parents[1] / "data" / f"{name}.rda"))
