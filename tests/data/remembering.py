"""A home's memory of cut numbers, and the verdicts of a folder by its nominal life."""

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.numbering import continues, extended
from toolwear_ml.verdict.no_model import NoModel


class Numbers(dict):
    def __call__(self, root, cutter, may_add):
        known = self.get(cutter.name, {})
        self[cutter.name] = extended(known if continues(known, cutter, is_same_folder=True) else {}, cutter)
        return self[cutter.name]


def verdicts(root, numbers=None, opener=open_folder):
    model = NoModel.of(folder := opener(root, numbering=numbers))
    return model.assess(model.read(folder)).rows
