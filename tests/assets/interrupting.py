"""Stopping a training part of the way, to see it resume."""

from contextlib import nullcontext, suppress
from dataclasses import replace

from toolwear_assets.results.classifiers import Cell
from toolwear_assets.results.items import Items
from toolwear_ml.recipes import Recipe


class Interrupting:
    """A runs that stops each training once, at one step."""

    def __init__(self, at):
        self.at, self.steps, self.stopped, self.run = at, [], set(), {}

    def training(self, name, parameters, is_network=True):
        return nullcontext(self)

    def picture(self, name, png):
        pass

    def monitor(self, name, step, steps, figures):
        self.steps.append((name, step))
        if step == self.at and name not in self.stopped:
            self.stopped.add(name)
            raise KeyboardInterrupt


def assert_training_resumes(data, recipe, unbroken_store, broken_store):
    """`broken_store` is called for each attempt."""

    def train(store, runs):
        recipe_of_five_steps = Recipe.parse(f"{recipe}:gan_steps=5:view_steps=5:image_steps=5", data.settings)
        cell = Cell(Items(replace(data, store=store), recipe_of_five_steps), data.fold("all"))
        cell.ensure(runs)
        assert not list(store.checkpoints(cell.entry).parent.glob("*/*"))
        return [file.read_bytes() for file in sorted(cell.entry.folder.glob("*.safetensors"))]

    unbroken, broken = Interrupting(at=None), Interrupting(at=4)
    expected, weights = train(unbroken_store, unbroken), None
    while weights is None:
        with suppress(KeyboardInterrupt):
            weights = train(broken_store(), broken)

    assert weights == expected
    assert len(broken.stopped) >= 1
    assert [step for step in broken.steps if step[1] < 4] == [step for step in unbroken.steps if step[1] < 4]
