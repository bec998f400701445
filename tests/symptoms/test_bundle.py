from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import raises_input_error

from symptrace.io.serialization import compute_tree_digest, load_tree, save_tree
from symptrace.symptoms.catalogue import SYMPTOMS
from symptrace.symptoms.prefilters.linear import BUCKET_COUNT, LinearPrefilter
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.description import ContextParams
from symptrace.symptoms.retrievers.migrations import VERSION_1_DESCRIPTION
from symptrace.text.sentences import PREPROCESSING_VERSION

VERSION_1_MODEL_PATH = Path(__file__).parents[1] / "fixtures/models-1/evidence.model"


@pytest.fixture(scope="module")
def bundle():
    rng = np.random.default_rng(0)
    return RetrieverBundle(
        description=VERSION_1_DESCRIPTION,
        adapter={"layers": 3} | {f"matrix{index}": rng.normal(size=(384, 1536)) for index in range(3)},
        head=rng.normal(0, 0.1, (384, 22)),
        bias=rng.normal(size=22),
        thresholds=np.full(21, 0.5),
        prefilter=LinearPrefilter(rng.normal(size=(BUCKET_COUNT, 2)), [0, 0], [1, 1]),
        quantization=RetrieverBundle.load_default().quantization[:9],
    )


def list_filenames(directory):
    return sorted(path.name for path in directory.iterdir())


def assert_bundles_equal(actual, expected):
    assert actual.description == expected.description
    assert actual.digest == expected.digest
    assert compute_tree_digest(actual.to_tree()) == compute_tree_digest(expected.to_tree())


def test_bundle_round_trips_through_a_directory_of_small_files(bundle, tmp_path):
    bundle.save(tmp_path)
    assert list_filenames(tmp_path) == [
        "adapter-1.zip",
        "adapter-2.zip",
        "bundle.json",
        "quantization.zip",
        "weights.zip",
    ]
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 2_900_000
    assert_bundles_equal(RetrieverBundle.load(tmp_path), bundle)
    replace(bundle, adapter={}, quantization=None).save(tmp_path)
    assert list_filenames(tmp_path) == ["bundle.json", "weights.zip"]


def test_bundle_over_thirty_megabytes_is_not_saved(bundle, tmp_path):
    with pytest.raises(ValueError, match="limits"):
        replace(bundle, adapter={str(index): np.zeros(1_000_000) for index in range(16)}).save(tmp_path)


def test_bundle_with_another_description_round_trips_through_a_model_file(bundle, tmp_path):
    description = replace(
        bundle.description,
        symptoms=SYMPTOMS[3:5],
        encoder=replace(bundle.description.encoder, repository="example/encoder", width=8, layer_count=12),
        languages=("en", "es"),
        context=ContextParams(min_score=0.2, max_logit_shift=1),
    )
    arrays = {"head": np.ones((8, 3)), "bias": np.ones(3), "thresholds": np.ones(2)}
    expected = replace(bundle, description=description, **arrays)
    save_tree({"weights": expected.to_tree()}, tmp_path / "model")
    assert_bundles_equal(RetrieverBundle.from_tree(load_tree(tmp_path / "model")["weights"]), expected)


def test_version_1_bundle_is_migrated_and_keeps_its_digest():
    tree = load_tree(VERSION_1_MODEL_PATH)["fitted"]["weights"]
    migrated = RetrieverBundle.from_tree(tree)
    assert migrated.description == VERSION_1_DESCRIPTION
    assert migrated.quantization is None
    assert migrated.digest == compute_tree_digest(tree)


def test_default_bundle_has_the_digest_that_studies_store():
    default = RetrieverBundle.load_default()
    assert default.digest[:12] == "74a1e400b0b7"
    assert default.description.symptoms == SYMPTOMS


def test_default_quantization_parameters_belong_to_the_default_adapter():
    default = RetrieverBundle.load_default()
    for stored, calibrated in zip(default.quantization, default.encoder.calibrate_quantization(), strict=True):
        assert stored.center == pytest.approx(calibrated.center, abs=1e-3)
        assert stored.scale == pytest.approx(calibrated.scale, rel=1e-3)


def test_bundle_from_a_newer_release_is_rejected(bundle):
    newer_description = replace(bundle.description, preprocessing_version=PREPROCESSING_VERSION + 1)
    for change in ({"prefilter_kind": "unknown"}, {"description": newer_description.to_tree()}):
        with raises_input_error("Upgrade symptrace"):
            RetrieverBundle.from_tree(bundle.to_tree() | change)


def test_digest_depends_on_every_fitted_and_descriptive_field(bundle):
    description = bundle.description
    changes = [
        {},
        {"adapter": bundle.adapter | {"layers": 4}},
        {"head": -bundle.head},
        {"bias": -bundle.bias},
        {"thresholds": np.full(21, 0.4)},
        {"prefilter": replace(bundle.prefilter, thresholds=[1, 2])},
        {"max_probability": 0.9},
        {"penalty_weight": 1.0},
        {"description": replace(description, symptoms=SYMPTOMS[::-1])},
        {"description": replace(description, encoder=replace(description.encoder, revision="other"))},
        {"description": replace(description, encoder=replace(description.encoder, max_tokens=128))},
        {"description": replace(description, languages=("en", "es"))},
        {"description": replace(description, context=replace(description.context, min_score=0.2))},
        {"description": replace(description, preprocessing_version=2)},
    ]
    assert len({replace(bundle, **change).digest for change in changes}) == len(changes)


@pytest.mark.parametrize("change", [{"head": np.zeros((384, 21))}, {"bias": np.full(22, np.nan)}])
def test_misshapen_or_non_finite_arrays_are_rejected(bundle, change):
    with pytest.raises(ValueError, match="must be finite numbers of shape"):
        replace(bundle, **change)


def test_probabilities_follow_the_head_and_are_independent_of_the_batch(bundle):
    def score_embeddings(batch):
        return bundle.compute_probabilities(bundle.compute_logits(batch), np.zeros((len(batch), 2)))

    embeddings = np.random.default_rng(1).normal(0, 0.3, (200, 384)).astype(np.float32)
    scores = score_embeddings(embeddings)
    expected = 1 / (1 + np.exp(-(embeddings @ bundle.head + bundle.bias)))
    assert scores[:, :21] == pytest.approx(expected[:, :21], abs=1e-4)
    assert scores[:, 21] == pytest.approx(expected.max(axis=1), abs=1e-4)
    assert np.array_equal(scores, np.vstack([score_embeddings(embedding[None]) for embedding in embeddings]))


def test_max_probability_and_prefilter_penalties_lower_scores(bundle):
    penalized = replace(bundle, max_probability=0.9, penalty_weight=np.log(3))
    scores = penalized.compute_probabilities(np.zeros((3, 22)), np.array([[2, 2], [2, 0], [-0.5, -1]]))
    sadness, suicidal, overall = scores[:, [0, 8, 21]].T
    assert sadness == pytest.approx([0.45, 0.45, 0.225])
    assert suicidal == pytest.approx([0.45, 0.225, 0.09])
    assert overall == pytest.approx([0.5, 0.5, 0.25])


def test_passage_shifts_symptom_logits_halfway_within_the_limit_and_sets_overall():
    context = ContextParams(min_score=0.1, max_logit_shift=1.5)
    logits = context.blend_logits(np.array([[2.0, 4, -8, 1]]), np.array([[3.0, -9, 5, -6]]))
    assert logits.tolist() == [[2.5, 2.5, -6.5, -6]]
