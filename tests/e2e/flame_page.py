"""The page of `locus flame`, as its user sees it in a browser."""
import collections
import json

from chosen_addresses import file_offsets, functions_of
from made_up import SECOND, Program, Sample

MARKUP = '</script><img src=x onerror="document.title=1">&lt;{{script}}'
UNMAPPED = 0x666000

# 100 samples of cpu-clock: half in the first second and by one thread, half later by another.
SAMPLES = [
    *[Sample(("main", "alpha", "beta"))] * 30,
    *[Sample(("main", "alpha", "alpha"))] * 20,
    *[Sample(("main", "delta", "beta"), tid=4000003, time=3 * SECOND)] * 25,
    *[Sample(("main", "omega"), tid=4000003, time=3 * SECOND)] * 15,
    *[Sample(("main", UNMAPPED + i), tid=4000003, time=3 * SECOND) for i in range(10)],
    *[Sample(("main", "delta"), event="page-faults", period=7, time=3 * SECOND)] * 3,
]
MANY = [f"f{i}" for i in range(3000)]
SYMBOLS = {"omega": MARKUP, "call": "_ZN1VclEv", "bit_or": "_ZN1VorEi", "plus": "_ZN1VplEi",
           "load": "Builtins_Load", "reduce": "_ZN2v88internal8compiler12GraphReducer9ReduceTopEv"}


def known_program(box):
    """A program with the functions above, and known.data with SAMPLES."""
    program = Program(box)
    (box.path / "more.s").write_text("".join(
        f".type {name}, @function\n{name}: .zero 16\n.size {name}, 16\n"
        for name in [*MANY, *list(SYMBOLS)[1:]]))
    box.cc("report_names.c", "names", "-O0", "-Wl,--build-id,-z,noexecstack", "more.s")
    functions = functions_of(box, "names")
    program.offsets = dict(zip(functions, file_offsets(box, "names", functions.values())))
    box.run("objcopy", *[f"--redefine-sym={old}={new}" for old, new in SYMBOLS.items()], "names")
    program.write("known.data", SAMPLES)
    return program


def by_id(name):
    return f"document.getElementById('{name}')"


class Page:
    def __init__(self, browser, path, fragment=""):
        self.browser = browser
        browser.open(f"{path.as_uri()}#{fragment}")
        self.wait()

    def wait(self):
        self.browser.wait_for("document.body?.dataset.ready")

    def value(self, expression):
        """Also checks that no script has failed."""
        is_well, problem, value = self.browser.value(
            f"[{by_id('problem')}.hidden, {by_id('problem')}.textContent, {expression}]")
        assert is_well, problem
        return value

    def text(self, name):
        return self.value(f"{by_id(name)}.innerText")

    def press(self, title):
        self.browser.click(f"""[...document.querySelectorAll("button")]
            .find((button) => button.textContent === {json.dumps(title)})""")

    @staticmethod
    def frame(name, graph="graph"):
        return f"""[...document.querySelectorAll("#{graph} g")]
            .findLast((g) => g.dataset.name === {json.dumps(name)})?.querySelector("rect")"""

    @staticmethod
    def row(text):
        return f"""[...document.querySelectorAll("tbody tr")]
            .find((row) => [...row.cells].some((td) => td.textContent === {json.dumps(text)}))"""

    def widths(self, graph="graph"):
        """Of the drawn frames in percent, by depth and name."""
        boxes = self.value(f"""[...document.querySelectorAll("#{graph} g")].map((g) =>
            [d3.select(g).datum().depth, g.dataset.name, g.firstChild.width.baseVal.value])""")
        whole = max(width for _, _, width in boxes)
        widths = collections.Counter()
        for depth, name, width in boxes:
            widths[depth, name] += round(100 * width / whole)
        return widths

    def names(self):
        return {name for _, name in self.widths()}

    def rows(self, table=0):
        return self.value(f"""[...document.querySelectorAll("tbody")[{table}].rows]
            .map((row) => [...row.cells].map((cell) => cell.textContent))""")

    def choose(self, name, start):
        self.value(f"""((list) => {{
            list.value = [...list.options].find(({{ text }}) => text.startsWith("{start}")).value;
            list.dispatchEvent(new Event("change"));
        }})({by_id(name)})""")

    def search(self, text):
        self.value(f"({by_id('search')}.focus(), {by_id('search')}.select())")
        self.browser.insert(text)
        return self.text("matched")

    def drag(self, name, start, end):
        """Each end is a part of the element's width, or of its width and its height."""
        places = [each if isinstance(each, tuple) else (each,) for each in (start, end)]
        self.browser.drag(*[self.browser.point(by_id(name), *place) for place in places])

    def tooltip_at(self, element, *place):
        self.browser.hover(self.browser.point(element, *place))
        self.browser.wait_for(f"!{by_id('tooltip')}.hidden")
        return self.text("tooltip")

    def tooltip(self, name):
        return self.tooltip_at(self.frame(name))

    def fill(self, name):
        return self.value(f"{self.frame(name)}.getAttribute('fill')")

    def pixel(self, name, across, down):
        """The red, green, blue and alpha of a canvas."""
        return self.value(f"""((canvas) => [...canvas.getContext("2d").getImageData(
            canvas.width * {across}, canvas.height * {down}, 1, 1).data])({by_id(name)})""")

    def go_back(self):
        self.value("""void (window.left = location.hash, history.back())""")
        self.browser.wait_for("location.hash !== window.left")
        self.browser.value("new Promise((done) => setTimeout(done, 50))")
