"""Seeded random names and identifiers, so that the same size always gives the same cluster."""

import random
import uuid
from typing import Any

Json = dict[str, Any]

WORDS = (
    "api auth batch billing cache cart edge feed image index ledger mail media order price queue report search stock user"
).split()


class Dice(random.Random):
    def word(self, parts: int = 1, separator: str = "-") -> str:
        return separator.join(self.sample(WORDS, parts))

    def suffix(self, length: int = 5) -> str:
        return "".join(self.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def uid(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def digest(self) -> str:
        return f"{self.getrandbits(256):064x}"

    def some(self, chance: float, members: Json) -> Json:
        """Keeps each member with this chance."""
        return {key: value for key, value in members.items() if self.random() < chance}
