"""LibreOffice Calc turns columns of formulas into kernels with doubles. NumPy computes the same."""

import math
from pathlib import Path
from statistics import NormalDist

import numpy as np
from checking import ask_device, compare, run

ROWS, WINDOW = 200, 20
rng = np.random.default_rng(0)
rate, loan = rng.uniform(0.001, 0.01, ROWS), rng.uniform(1000, 9000, ROWS)
FORMULAS = {
    "=PMT(A{row};36;B{row})": -loan * rate / (1 - (1 + rate) ** -36),
    "=SUMPRODUCT(A{row}:A{last};B{row}:B{last})": [(rate * loan)[row : row + WINDOW].sum() for row in range(ROWS)],
    "=NORMDIST(LN(B{row});8;1;1)": [NormalDist(8, 1).cdf(math.log(amount)) for amount in loan],
    "=MAX(B{row}:B{last})": [loan[row : row + WINDOW].max() for row in range(ROWS)],
}


def cells(row):
    numbers = [f'office:value-type="float" office:value="{column[row]:.17g}"' for column in (rate, loan)]
    texts = [formula.format(row=row + 1, last=row + WINDOW) for formula in FORMULAS]
    formulas = [f'table:formula="{text}" table:style-name="exact"' for text in texts]
    return "".join(f"<table:table-cell {cell}/>" for cell in numbers + formulas)


spaces = {"office": "office", "table": "table", "style": "style", "number": "datastyle"}
declared = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in spaces.items())
Path("loans.fods").write_text(f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {declared} office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
<office:automatic-styles>
<number:number-style style:name="digits"><number:number number:decimal-places="12"/></number:number-style>
<style:style style:name="exact" style:family="table-cell" style:data-style-name="digits"/>
</office:automatic-styles>
<office:body><office:spreadsheet><table:table>
{"".join(f"<table:table-row>{cells(row)}</table:table-row>" for row in range(ROWS))}
</table:table></office:spreadsheet></office:body></office:document>
""")

# By itself it takes only three vendors' platforms, and only a device that wins its benchmark against the CPU.
settings = [
    ("Common/Misc", "OpenCLAllowList", "<it>Linux////</it>"),
    ("Calc/Formula/Calculation", "OpenCLAutoSelect", "false"),
    ("Calc/Formula/Calculation", "OpenCLSubsetOnly", "false"),
    ("Calc/Formula/Calculation", "OpenCLDevice", " ".join(ask_device("VENDOR", "NAME"))),
]
items = "".join(
    f'<item oor:path="/org.openoffice.Office.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
    for path, name, value in settings
)
stored = Path.home() / ".config/libreoffice/4/user/registrymodifications.xcu"
stored.parent.mkdir(parents=True)
stored.write_text(f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>')

run("soffice", "--headless", "--convert-to", "csv", "loans.fods", SC_FORCE_CALCULATION="opencl", LC_ALL="C.UTF-8")
for (formula, want), got in zip(FORMULAS.items(), np.loadtxt("loans.csv", delimiter=",").T[2:], strict=True):
    compare(formula, got, want, 1e-10)
