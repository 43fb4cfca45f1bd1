"""How many lines the checks around a run's scores may translate, so that a large model is not kept waiting."""

from fairseq_cmpt.nn.config import NetworkConfig

_WORK = 4e9  # lines times weights: some seconds of a CPU


def affordable_lines(config: NetworkConfig, scored_lines: int) -> int:
    """As many as the scored set has, or as this network translates in a moment."""
    width, weights = config.width, config.vocabulary_size * config.width
    for attentions, stack in enumerate(config.stacks.values(), 1):
        weights += stack.layers * width * (4 * attentions * width + 2 * stack.feed_forward)
    return max(scored_lines, int(_WORK / weights), 1)
