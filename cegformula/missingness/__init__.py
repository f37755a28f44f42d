"""Is "missing at random" believable, and how much does it matter?"""

from cegformula.missingness.completions import bounds
from cegformula.missingness.descriptive import patterns, strobe_table
from cegformula.missingness.diagnosis import Diagnosis, diagnose
from cegformula.missingness.tilting import sensitivity

__all__ = ["Diagnosis", "bounds", "diagnose", "patterns", "sensitivity", "strobe_table"]
