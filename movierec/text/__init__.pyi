from . import embeddings as embeddings
from . import features as features
from . import topics as topics
from . import words as words
