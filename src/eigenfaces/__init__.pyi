# The public names. __init__.py reads this file, so a line here is all that a new one needs.
from ._utils.progress import show_progress as show_progress
from ._utils.threads import thread_limit as thread_limit
from .albums.batch import PhotoResult as PhotoResult
from .albums.batch import find_faces_batch as find_faces_batch
from .albums.grouping import group_faces as group_faces
from .detection.cascade import Detector as Detector
from .detection.result import Detection as Detection
from .draw.drawing import crop as crop
from .draw.drawing import mark as mark
from .draw.heat import heatmap as heatmap
from .draw.hiding import blur as blur
from .errors import EigenfacesError as EigenfacesError
from .errors import ImageError as ImageError
from .errors import InputError as InputError
from .errors import MissingExtraError as MissingExtraError
from .errors import MissingFileError as MissingFileError
from .errors import ModelError as ModelError
from .errors import NoFaceError as NoFaceError
from .errors import NotCalibratedError as NotCalibratedError
from .errors import UnknownNameError as UnknownNameError
from .evaluation.detection import evaluate_detection as evaluate_detection
from .evaluation.recognition import evaluate_recognition as evaluate_recognition
from .evaluation.verification import evaluate_verification as evaluate_verification
from .recognition.bundled import Comparison as Comparison
from .recognition.bundled import compare as compare
from .recognition.bundled import embed as embed
from .recognition.origins import EnrolledPicture as EnrolledPicture
from .recognition.userbase import Match as Match
from .recognition.userbase import Userbase as Userbase
from .search.find import find_faces as find_faces
from .search.textbook import face_map as face_map
from .spaces.gradients import GradientSpace as GradientSpace
from .spaces.pixels import FaceSpace as FaceSpace

__version__: str
