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

# The textbook method: train a face space on 100 small faces, and rebuild her from it.
space = ef.FaceSpace.train(data.lfw_subset()[:100], n_components=10)
crop = ef.crop(photo, faces[0])
print(f"with ten eigenfaces her error is {space.error(crop):.0f}; a face: {space.is_face(crop)}")
