"""SmolLM2-135M-Instruct as a Q8_0 GGUF file, made without torch."""

import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

Q8 = gguf.GGMLQuantizationType.Q8_0


def _download(name):
    return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name)).read_bytes()


def write_gguf(target):
    config = json.loads(_download("config.json"))
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, config)
    _add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, config):
    tokenizer = json.loads(_download("tokenizer.json"))
    vocabulary, special = (
        tokenizer["model"]["vocab"],
        {token["content"] for token in tokenizer["added_tokens"]},
    )
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer, config):
    data = _download("model.safetensors")
    start = 8 + int.from_bytes(data[:8], "little")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        low, high = tensor["data_offsets"]
        bfloat16 = np.frombuffer(data[start + low : start + high], "<u2")
        values = (bfloat16.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        if heads := rotary.get(name.split(".")[-2]):  # llama.cpp interleaves each head's two halves.
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(target, values)
        else:
            writer.add_tensor(target, gguf.quantize(values, Q8), raw_dtype=Q8)
