# Parakeet TDT 0.6 B, adapted to AN4 by LoRA. It holds out a tenth of the speakers to choose the best epoch.
finetune-from: hf:nvidia/parakeet-tdt-0.6b-v3
lora-rank: 16
text-case: lower

epochs: 2
batch-size: 8
precision: auto
