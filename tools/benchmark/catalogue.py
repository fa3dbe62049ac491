"""The inputs that the benchmark can make: public models, by their Hugging Face names, and workloads."""

from typing import NamedTuple


class Model(NamedTuple):
    repository: str
    loader: str = "AutoModel"
    dtype: str = "float32"
    takes_images: bool = False


WORKLOADS = ["quantise", "merge"]

MODELS = {
    "minilm": Model("sentence-transformers/all-MiniLM-L6-v2"),
    "bert": Model("google-bert/bert-base-uncased"),
    "distilbert": Model("distilbert/distilbert-base-uncased"),
    "distilgpt2": Model("distilbert/distilgpt2", "AutoModelForCausalLM"),
    "smollm2": Model("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", "bfloat16"),
    "resnet50": Model("microsoft/resnet-50", "AutoModelForImageClassification", takes_images=True),
    "vit": Model("google/vit-base-patch16-224", "AutoModelForImageClassification", takes_images=True),
}
