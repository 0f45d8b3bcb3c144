# Whisper base, adapted to AN4 by LoRA. It holds out a tenth of the speakers to choose the best epoch.
finetune-from: hf:openai/whisper-base
lora-rank: 16
language: en
text-case: lower

epochs: 3
batch-size: 8
lr: 1e-3
precision: auto
