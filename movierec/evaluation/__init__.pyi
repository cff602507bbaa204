from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .comparison import evaluate as evaluate
from .rating_prediction import compare_ratings as compare_ratings
from .tuning import tune as tune
