"""The log of everything that was done to the data."""

from __future__ import annotations

from dataclasses import dataclass, field

from cegformula.errors import warn


@dataclass
class Notes:
    """Warnings wait until the tree is built, so that an error comes alone."""

    sentences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, sentence: str) -> None:
        self.sentences.append(sentence)

    def warn(self, sentence: str) -> None:
        self.sentences.append(sentence)
        self.warnings.append(sentence)

    def extend(self, other: Notes) -> None:
        self.sentences += other.sentences
        self.warnings += other.warnings

    def publish(self) -> list[str]:
        for sentence in dict.fromkeys(self.warnings):
            warn(sentence)
        return list(dict.fromkeys(self.sentences))
