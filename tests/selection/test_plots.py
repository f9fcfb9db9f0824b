"""The plots of a finished search."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fastbandit as fb


def test_plots_show_the_results_and_keep_names_as_text(data):
    X = pd.DataFrame(data[0][:, :4], columns=["$x_$", "=SUM(A1)", "_c", "d" * 99])
    selector = fb.BeeSwarmSelector(random_state=0)
    with pytest.raises(NotFittedError):
        selector.plot_history()
    selector.fit(X, data[1])
    figure, (history, front, frequency) = plt.subplots(3)
    assert selector.plot_history(history).lines[0].get_ydata()[-1] == selector.best_score_
    chosen = selector.plot_pareto_front(front).lines[-1].get_xydata().tolist()
    assert chosen == [[selector.support_.sum(), selector.best_score_]]
    widths = [bar.get_width() for bar in selector.plot_frequency(frequency, top=4).patches]
    assert widths == sorted(selector.feature_frequency_, reverse=True)
    figure.canvas.draw()
    plt.close(figure)
