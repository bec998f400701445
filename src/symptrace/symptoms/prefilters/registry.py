"""The prefilter classes, by the name under which bundles store them."""

from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.prefilters.convolutional import ConvolutionalPrefilter
from symptrace.symptoms.prefilters.linear import LinearPrefilter

PREFILTER_CLASSES: dict[str, type[Prefilter]] = {
    LinearPrefilter.kind: LinearPrefilter,
    ConvolutionalPrefilter.kind: ConvolutionalPrefilter,
}
