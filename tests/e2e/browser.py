"""What the tests do with a browser, whichever it is."""

PATIENCE = 120  # seconds


class Browser:
    """A subclass has open, value (of an expression), mouse, key, insert and screenshot."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()
        self.folder.cleanup()

    def wait_for(self, condition):
        assert self.value(f"""(async () => {{
            for (let tries = 0; tries < 3000 && !({condition}); tries++)
                await new Promise((done) => setTimeout(done, 10));
            return Boolean({condition});
        }})()"""), condition

    def point(self, element, across=0.5, down=0.5):
        """Where a script's element is, once it has a width and is scrolled into view."""
        self.wait_for(f"({element})?.getBoundingClientRect().width")
        box = self.value(f"""(({element}).scrollIntoView({{ block: "nearest" }}),
                              ({element}).getBoundingClientRect().toJSON())""")
        return box["x"] + box["width"] * across, box["y"] + box["height"] * down

    def hover(self, point):
        self.mouse(("move", point))

    def drag(self, start, end):
        self.mouse(("move", start), ("press", start), ("move", end), ("release", end))

    def click(self, element, across=0.5, down=0.5):
        point = self.point(element, across, down)
        self.mouse(("move", point), ("press", point), ("release", point))
