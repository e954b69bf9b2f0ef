import pytest

import toolwear_ml as tw


@pytest.fixture(scope="session")
def phm(real_data):
    return real_data / "phm2010-summary"


@pytest.fixture(scope="session")
def model(phm):
    return tw.WearModel.fit(tw.load_table(tw.open_folder(phm).only(["c1", "c4"])))


@pytest.fixture
def rows_of(phm, model, tmp_path_factory):
    def predict(case):
        case.write(phm, data := tmp_path_factory.mktemp("data"), "T")
        return model.predict(tw.load_table(tw.open_folder(data)))

    return predict
