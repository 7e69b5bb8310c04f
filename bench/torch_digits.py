"""A small convolutional net in PyTorch, shaped to reach 99% on MNIST soon. Prints the accuracy.

python bench/torch_digits.py FOLDER EPOCHS
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

BATCH, RATE = 128, 0.012


def read(name, header):
    content = gzip.decompress((Path(sys.argv[1]) / name).read_bytes())
    return torch.from_numpy(np.frombuffer(content, np.uint8)[header:].copy())


def images(name):
    pixels = (read(name, 16).view(-1, 1, 28, 28) - 33.0) / 78
    return pixels.contiguous(memory_format=torch.channels_last)


def stage(inputs, outputs, size, **how):
    return (
        nn.Conv2d(inputs, outputs, size, bias=False, **how),
        nn.BatchNorm2d(outputs),
        nn.ReLU(True),
    )


def main():
    torch.manual_seed(0)
    x, y = images("train-images-idx3-ubyte.gz"), read("train-labels-idx1-ubyte.gz", 8).long()
    net = nn.Sequential(
        *stage(1, 16, 5, stride=2),
        *stage(16, 32, 3, stride=2, padding=1),
        *stage(32, 32, 3),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    ).to(memory_format=torch.channels_last)
    epochs, steps = int(sys.argv[2]), len(x) // BATCH
    optimizer = torch.optim.AdamW(net.parameters(), RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, epochs * steps, pct_start=0.15)
    for _ in range(epochs):
        for rows in torch.randperm(len(x))[: steps * BATCH].view(steps, BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x[rows]), y[rows], label_smoothing=0.05).backward()
            optimizer.step()
            schedule.step()
    with torch.inference_mode():
        scores = torch.cat(list(map(net.eval(), images("t10k-images-idx3-ubyte.gz").split(500))))
    print((scores.argmax(1) == read("t10k-labels-idx1-ubyte.gz", 8)).float().mean().item())


if __name__ == "__main__":
    main()
