"""`describe`, for pipelines too. Other models do not wait for scikit-learn to be imported."""

from deltaprop.network.description import Description, describe


def describe_any(model: object) -> Description:
    if not hasattr(model, "named_steps"):
        return describe(model)
    from deltaprop.estimators.pipelines import describe_pipeline

    return describe_pipeline(model)
