"""Quantizes Resemblyzer's voice encoder, a three-layer LSTM, and compares voices.

Needs `pip install --no-deps resemblyzer`: only the package's weights are read.
"""

import importlib.util
import math
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

import qops

RATE, WINDOW, HOP, BANDS, FRAMES = 16_000, 400, 160, 40, 160
MISSING = "the weights are missing: pip install --no-deps resemblyzer"
# The first three resonances of five vowels, in hertz.
VOWELS = [
    [730.0, 1090, 2440],
    [530, 1840, 2480],
    [270, 2290, 3010],
    [570, 840, 2410],
    [300, 870, 2240],
]


class Encoder(nn.Module):
    """Mel spectrograms to unit vectors, which are close for one speaker."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(BANDS, 256, num_layers=3, batch_first=True)
        self.linear = nn.Linear(256, 256)

    def forward(self, frames: Tensor) -> Tensor:
        last = self.lstm(frames)[0][:, -1]
        return nn.functional.normalize(self.linear(last).relu())


def load() -> Encoder | None:
    # Importing the package would need its audio libraries.
    package = importlib.util.find_spec("resemblyzer")
    if package is None or package.origin is None:
        return None
    file = Path(package.origin).with_name("pretrained.pt")
    state = torch.load(file, map_location="cpu")["model_state"]
    model = Encoder()
    model.load_state_dict({name: state[name] for name in model.state_dict()})
    return model.eval()


def speak(pitch: float, seed: int) -> Tensor:
    """1.6 seconds of synthetic vowels: harmonics of a pitch, shaped by resonances."""
    random = torch.Generator().manual_seed(seed)
    length, syllables = (FRAMES - 1) * HOP, 7

    def glide(points: Tensor) -> Tensor:
        return nn.functional.interpolate(points.T[None], length, mode="linear")[0]

    chosen = torch.randint(len(VOWELS), (syllables,), generator=random)
    # A higher voice comes from a shorter throat.
    resonances = glide(torch.tensor(VOWELS)[chosen]) * (pitch / 120) ** 0.25
    melody = pitch * glide(0.9 + 0.2 * torch.rand(syllables, 1, generator=random))
    numbers = torch.arange(1, int(RATE / 2.2 / pitch))[:, None]
    harmonics = numbers * melody
    gains = (1 / (1 + ((harmonics - resonances[:, None]) / 90) ** 2)).sum(0) / numbers
    voice = (gains * torch.sin(2 * math.pi / RATE * harmonics.cumsum(1))).sum(0)
    voice *= torch.linspace(0, syllables * math.pi, length).sin().abs()
    voice += 0.01 * voice.std() * torch.randn(length, generator=random)
    # The encoder was trained on speech at -30 dB.
    return torch.mul(voice, 10 ** (-30 / 20) / voice.std())


def spectrogram(voice: Tensor) -> Tensor:
    """Power in triangular bands of Slaney's mel scale, as the encoder expects."""
    step = math.log(6.4) / 27
    mels = torch.linspace(0, 15 + math.log(RATE / 2000) / step, BANDS + 2)
    edges = torch.where(mels < 15, mels * 200 / 3, 1000 * (step * (mels - 15)).exp())
    low, middle, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    hertz = torch.fft.rfftfreq(WINDOW, 1 / RATE)
    rising, falling = (hertz - low) / (middle - low), (high - hertz) / (high - middle)
    bands = torch.minimum(rising, falling).relu() * 2 / (high - low)
    window = torch.hann_window(WINDOW)
    power = voice.stft(WINDOW, HOP, window=window, return_complex=True).abs().square()
    return torch.mm(bands, power).T


def utterances(pitches: list[float]) -> Tensor:
    voices = (speak(pitch, seed) for seed, pitch in enumerate(pitches))
    return torch.stack([spectrogram(voice) for voice in voices])


@torch.no_grad()
def main() -> None:
    model = load() or sys.exit(MISSING)
    quantized = qops.quantize_dynamic(model)

    frames = utterances([110, 110, 230])
    print("Likeness of a low voice to   itself  a high voice")
    for name, encoder in ("float", model), ("int8", quantized):
        low, again, high = encoder(frames)
        print(f"{name:28} {low @ again:.3f}   {low @ high:.3f}")
    print(f"\n{qops.quantization_report(model, args=frames)}")


if __name__ == "__main__":
    main()
