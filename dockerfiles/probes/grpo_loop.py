"""GRPO in plain torch: sample groups, score them, normalise within each group, take clipped steps."""

import random
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, LogitsProcessorList

from . import letter_task, tiny_model
from .grpo_record import Settings, TrainingRecord


@dataclass(frozen=True)
class Rollout:
    """One row per sample, with a group's samples side by side."""

    tokens: torch.Tensor  # the prompt, padded on the left, then the completion
    mask: torch.Tensor
    logprobs: torch.Tensor  # of the completion, recorded while sampling
    rewards: torch.Tensor


def load_policy(settings: Settings) -> tuple[Any, Any]:
    if settings.model is None:
        # Tensors this small are slower on several threads, and far slower on a busy host.
        torch.set_num_threads(1)
        return tiny_model.make(letter_task.LETTERS, heads=1, layers=2)
    model = AutoModelForCausalLM.from_pretrained(settings.model)
    tokenizer = AutoTokenizer.from_pretrained(settings.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model, tokenizer


def prompt(word: str, tokenizer: Any, settings: Settings) -> str:
    if settings.model is None:
        return word
    request = f"Repeat the last letter of '{word}'."
    if not tokenizer.chat_template:
        return request
    messages = [{"role": "user", "content": request}]
    return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))


def add_gumbel_noise(_tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
    """Turns greedy decoding into exact sampling. On a NaN, torch's own sampler would abort a GPU process."""
    return logits - torch.empty_like(logits).exponential_().log()


def logprobs_of(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(dim=-1).gather(-1, tokens.unsqueeze(-1)).squeeze(-1)


def sample(model: Any, tokenizer: Any, words: list[str], settings: Settings) -> Rollout:
    """Decodes a group for each word, token by token through the key-value cache."""
    words = [word for word in words for _ in range(settings.group_size)]
    prompts = [prompt(word, tokenizer, settings) for word in words]
    batch = tokenizer(prompts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt")
    prompt_mask = batch["attention_mask"].to(model.device)
    output = model.generate(
        input_ids=batch["input_ids"].to(model.device),
        attention_mask=prompt_mask,
        logits_processor=LogitsProcessorList([add_gumbel_noise]),
    )
    completions = output.sequences[:, prompt_mask.shape[1] :]
    texts = tokenizer.batch_decode(completions.tolist(), skip_special_tokens=True)
    rewards = [
        letter_task.reward(word, text, least_length=settings.completion_tokens)
        for word, text in zip(words, texts, strict=True)
    ]
    return Rollout(
        tokens=output.sequences,
        mask=torch.cat([prompt_mask, torch.ones_like(completions)], dim=1),
        logprobs=logprobs_of(completions, torch.stack(output.logits, dim=1)),
        rewards=torch.tensor(rewards, device=model.device),
    )


def completion_logprobs(model: Any, rollout: Rollout) -> torch.Tensor:
    """What `sample` recorded, but from one pass over whole sequences."""
    length = rollout.logprobs.shape[1]
    positions = (rollout.mask.cumsum(dim=1) - 1).clamp(min=0)
    logits = model(input_ids=rollout.tokens, attention_mask=rollout.mask, position_ids=positions).logits
    return logprobs_of(rollout.tokens[:, -length:], logits[:, -length - 1 : -1])


def group_advantages(rewards: torch.Tensor, group_size: int) -> torch.Tensor:
    groups = rewards.view(-1, group_size)
    return ((groups - groups.mean(dim=1, keepdim=True)) / (groups.std(dim=1, keepdim=True) + 1e-4)).view(-1, 1)


def clipped_loss(log_ratio: torch.Tensor, advantages: torch.Tensor, clip: float) -> torch.Tensor:
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()


def train(settings: Settings) -> TrainingRecord:
    torch.manual_seed(settings.seed)
    chooser = random.Random(settings.seed)
    words = letter_task.shuffled_words(settings.seed)
    held_out, training = words[: settings.held_out_prompts], words[settings.held_out_prompts :]

    model, tokenizer = load_policy(settings)
    # float32 and no dropout, so that two passes over the same tokens can agree closely.
    model.to("cuda" if torch.cuda.is_available() else "cpu", torch.float32).eval()
    # The model's own penalties would bend the policy, and its stop token would make completions differ in length.
    model.generation_config = GenerationConfig(
        max_new_tokens=settings.completion_tokens, return_dict_in_generate=True, output_logits=True
    )
    initial = [parameter.detach().to("cpu", copy=True) for parameter in model.parameters()]
    optimizer = torch.optim.Adam(model.parameters(), lr=settings.learning_rate)

    before = sample(model, tokenizer, held_out, settings).rewards.mean().item()
    losses, norms, gaps = [], [], []
    for step in range(1, settings.steps + 1):
        rollout = sample(model, tokenizer, chooser.sample(training, settings.prompts_per_step), settings)
        advantages = group_advantages(rollout.rewards, settings.group_size)
        for update in range(settings.updates_per_step):
            log_ratio = completion_logprobs(model, rollout) - rollout.logprobs
            if update == 0:
                gaps.append(log_ratio.detach().abs().max())
            loss = clipped_loss(log_ratio, advantages, settings.clip)
            optimizer.zero_grad()
            loss.backward()
            losses.append(loss.item())
            norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item())
            optimizer.step()
        print(f"step {step}: reward {rollout.rewards.mean():.3f}, loss {losses[-1]:.4f}, gradient {norms[-1]:.3f}")
        if rollout.rewards.mean() >= settings.enough_reward:
            break

    changes = [(new.detach().cpu() - old).abs().max() for new, old in zip(model.parameters(), initial, strict=True)]
    return TrainingRecord(
        device=model.device.type,
        losses=losses,
        gradient_norms=norms,
        logprob_gap=torch.stack(gaps).max().item(),
        weight_change=torch.stack(changes).max().item(),
        held_out_before=before,
        held_out_after=sample(model, tokenizer, held_out, settings).rewards.mean().item(),
    )
