"""The error that evaluation raises."""


class EvaluationError(Exception):
    """A clip, a label file or a result file cannot be used. The message names it and the cause."""
