"""`local/…` models: Hugging Face chat models that run in this process."""

import asyncio
import base64
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from paperscope.errors import ContextOverflow, FatalServiceError, PaperScopeError
from paperscope.hub import find_weights
from paperscope.models.reply import Backend, Call, Message, Rates, Reply, Usage
from paperscope.models.settings import ModelSettings
from paperscope.storage import fingerprint

PREFIX = "local/"
_PARAMETERS = {"max_tokens", "temperature", "top_p", "stop"}


class LocalBackend(Backend):
    calls_tools = False
    concurrent = False
    rates: Rates | None = Rates()
    top_rates: Rates | None = Rates()

    def __init__(self, settings: ModelSettings) -> None:
        if settings.api_base:
            raise PaperScopeError(
                f"{settings.name} runs in this process and takes no API base. "
                f"For a server, name the model openai/{settings.name.removeprefix(PREFIX)}."
            )
        if settings.advanced() or settings.api_key_env:
            raise PaperScopeError(
                f"{settings.name} runs in this process, and takes no reasoning setting, --param or key. "
                "Leave those out, or serve it with vLLM or llama.cpp."
            )
        if settings.model_revision:
            raise PaperScopeError(f"The weights of {settings.name} are known by their files. Leave out its revision.")
        self._weights = find_weights(settings.name.removeprefix(PREFIX))
        import torch
        import transformers

        config = self._weights.load(transformers.AutoConfig.from_pretrained)
        self._is_vision_model = hasattr(config, "vision_config")
        if settings.vision and not settings.no_images and not self._is_vision_model:
            raise PaperScopeError(f"{settings.name} is a text model. Leave out --vision.")
        loader = transformers.AutoProcessor if self._is_vision_model else transformers.AutoTokenizer
        self._processor = self._weights.load(loader.from_pretrained)
        if not getattr(self._processor, "chat_template", None):
            raise PaperScopeError(f"{settings.name} has no chat template. Choose an instruction-tuned model.")
        self._tokenizer = self._processor.tokenizer if self._is_vision_model else self._processor
        self._tokenizing = threading.Lock()

        self._device = str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        native_bfloat16 = self._device != "cpu" or torch.cpu.get_capabilities().get("avx512_bf16")
        self._dtype = "bfloat16" if native_bfloat16 else "float32"
        if self._device == "cpu" and hasattr(getattr(self._processor, "image_processor", None), "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # on a CPU, tiling takes over a minute an image

        self._max_positions: int = getattr(config.get_text_config(), "max_position_embeddings", None) or 4096
        if (settings.context_window or 0) > self._max_positions:
            raise PaperScopeError(
                f"{settings.name} takes at most {self._max_positions} tokens. Lower --context-window."
            )
        self.context_window = settings.context_window or self._max_positions
        self.reply_room = settings.max_tokens or min(1024, self.context_window // 4)
        self.longest_reply: int | None = self.reply_room
        self.vision = self._is_vision_model and not settings.no_images
        self.image_tokens = self._measure_image() if self.vision else 0
        self._temperature = settings.temperature
        self.identity = {
            "name": settings.name,
            "revision": self._weights.revision,
            "dtype": self._dtype,
            "max_tokens": self.reply_room,
            "temperature": self._temperature,
        }
        self._worker = ThreadPoolExecutor(1)  # one generation already uses every core
        self._closing = threading.Event()

    def count(self, text: str) -> int:
        with self._tokenizing:
            return len(self._tokenizer.encode(text, add_special_tokens=False))

    async def complete(self, call: Call, limit: int | None) -> Reply:
        if "tools" in call.parameters:
            raise FatalServiceError("A local/ model takes no tools. Serve it with vLLM or llama.cpp: see --api-base.")
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._generate, call)

    async def close(self) -> None:
        self._closing.set()
        self._worker.shutdown(cancel_futures=True)
        self.unload()

    def unload(self) -> None:
        self.__dict__.pop("_model", None)

    @cached_property
    def _model(self) -> Any:
        import transformers

        loader = (
            transformers.AutoModelForImageTextToText if self._is_vision_model else transformers.AutoModelForCausalLM
        )
        try:
            return self._weights.load(loader.from_pretrained, dtype=self._dtype).to(self._device).eval()
        except PaperScopeError as error:
            raise FatalServiceError(str(error)) from None

    def _generate(self, call: Call) -> Reply:
        import torch

        messages = [{"role": m["role"], "content": self._content(m.get("content") or "")} for m in call.messages]
        inputs = self._inputs(messages)
        length = inputs["input_ids"].shape[1]
        room = min(self.reply_room, call.parameters.get("max_tokens", self.reply_room), self._max_positions - length)
        if length >= self.context_window:
            raise ContextOverflow(f"The prompt has {length} tokens, and the context window only {self.context_window}.")

        def closing(tokens: Any, *_: object, **__: object) -> Any:
            return torch.full((len(tokens),), self._closing.is_set(), device=tokens.device)

        temperature = call.parameters.get("temperature", 0) if self._temperature is None else self._temperature
        options: dict[str, Any] = {
            "do_sample": bool(temperature),
            "max_new_tokens": room,
            "stopping_criteria": [closing],
        }
        if temperature:
            options |= {"temperature": temperature, "top_p": call.parameters.get("top_p", 1.0)}
            torch.manual_seed(int(fingerprint(call.messages, call.draw), 16))
        with torch.inference_mode():
            new = self._model.generate(**inputs.to(self._device), **options)[0, length:]
        with self._tokenizing:
            text = self._tokenizer.decode(new, skip_special_tokens=True).strip()
        stops = [at for stop in call.parameters.get("stop", ()) if stop and (at := text.find(stop)) >= 0]
        truncated = len(new) == room and not stops
        served = f"{self._weights.name.rpartition('/')[2]}@{self._weights.revision}"
        return Reply(
            message={"role": "assistant", "content": text[: min(stops, default=None)]},
            usage=Usage(calls=1, input_tokens=length, output_tokens=len(new)),
            truncated=truncated,
            finish_reason="length" if truncated else "stop",
            served=served,
            dropped=tuple(sorted(call.parameters.keys() - _PARAMETERS)),
        )

    def _inputs(self, messages: list[Message]) -> Any:
        with self._tokenizing:
            return self._processor.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
            )

    def _content(self, content: str | list[dict[str, Any]]) -> Any:
        parts: list[dict[str, Any]] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not self._is_vision_model:
            return "\n\n".join(self._without_special_tokens(part["text"]) for part in parts if part["type"] == "text")
        return [
            {"type": "text", "text": self._without_special_tokens(part["text"]) + "\n"}
            if part["type"] == "text"
            else {"type": "image", "image": _picture(part["image_url"]["url"])}
            for part in parts
        ]

    def _without_special_tokens(self, text: str) -> str:
        """Papers about language models quote tokens like `<image>` and `<|im_end|>`, which must stay text."""
        for token in self._special_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    @cached_property
    def _special_tokens(self) -> list[str]:
        return [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]

    def _measure_image(self) -> int:
        from PIL import Image

        content = [{"type": "image", "image": Image.new("RGB", (1024, 1024))}]
        return int(self._inputs([{"role": "user", "content": content}])["input_ids"].shape[1])


def _picture(data_url: str) -> Any:
    from PIL import Image

    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))).convert("RGB")
