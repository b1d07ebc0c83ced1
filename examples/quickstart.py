"""Find the face in a real photo and mark it. Needs the `examples` extra, for the photo."""

from PIL import Image
from skimage import data

import eigenfaces as ef

photo = data.astronaut()

# The bundled detector: no training, no scales, no thresholds.
faces = ef.find_faces(photo)
for face in faces:
    print(f"a face at ({face.x}, {face.y}), {face.width} px wide, score {face.score:.2f}")
ef.mark(photo, faces).save("quickstart.png")
print("wrote quickstart.png")

# The bundled recognizer: enroll one picture, then name people in another.
users = ef.Userbase()
users.enroll("Eileen Collins", photo)
for face in users.identify(Image.fromarray(photo).rotate(15).reduce(2)):
    print(f"smaller and tilted by {face.tilt:.0f} degrees, this is {face.name or 'a stranger'}")

# The textbook method: train a face space on 90 small faces, and try it on one that it never saw.
small_faces = data.lfw_subset()[:100]
space = ef.FaceSpace.train(small_faces[:90], n_components=10)
for what, picture in [("a new face", small_faces[95]), ("a chessboard", data.checkerboard())]:
    print(f"{what} has an error of {space.error(picture):.0f}; is_face: {space.is_face(picture)}")
