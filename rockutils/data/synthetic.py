"""Synthetic thin sections for tests and teaching. They are drawings, not evidence about rocks."""

import math
from numbers import Real

import cv2
import numpy as np

from rockutils.data.optics import MINERALS, interference_colour, transmission
from rockutils.errors import InputError

CLASSES = ("igneous", "metamorphic", "sedimentary")
LIGHTS = ("PPL", "XPL")
_NAMES = np.array(list(MINERALS))


class _Fabric:
    """A square of rock in which grains are laid down. Lengths are pixels, directions radians."""

    def __init__(self, side: int, random: np.random.Generator) -> None:
        self.side, self.random = side, random
        self.y, self.x = np.indices((side, side), dtype=np.float32)
        self.grain = np.zeros((side, side), np.float32)  # each pixel's index into the two lists
        self.minerals: list[str] = []
        self.directions: list[float] = []

    def noise(self, scale: float) -> np.ndarray:
        """Make a smooth random field, of about unit variance, with features `scale` across."""
        cells = int(self.side / scale) + 2
        coarse = self.random.standard_normal((cells, cells), dtype=np.float32)
        return cv2.resize(coarse, (self.side, self.side), interpolation=cv2.INTER_CUBIC)

    def mix(self, **abundances: float) -> np.ndarray:
        """Draw a bag of mineral names whose proportions vary widely about `abundances`."""
        shares = self.random.dirichlet(list(abundances.values()))
        return self.random.choice(list(abundances), 200, p=shares)

    def scatter(self, cover: float, radius: float) -> np.ndarray:
        """Draw enough places for grains of this radius to fill `cover` of the square."""
        count = math.ceil(cover * self.side**2 / (np.pi * radius**2))
        return self.random.uniform(0, self.side, (count, 2))

    def mosaic(self, minerals: np.ndarray, radius: float, stretch: float = 1.0) -> None:
        """Fill the square with interlocking grains, `stretch` times as long as they are wide."""
        patchiness = np.exp(0.8 * self.noise(12 * radius))[:, : int(self.side / stretch)]
        empty = self.random.random(patchiness.shape) > patchiness * stretch / (4 * radius**2)
        empty[0, 0] = False
        _, nearest = cv2.distanceTransformWithLabels(empty.astype(np.uint8), cv2.DIST_L2, 5)
        self.grain[:] = nearest[:, np.arange(self.side) * nearest.shape[1] // self.side]
        self.minerals = self.random.choice(minerals, nearest.max() + 1).tolist()
        self.directions = self.random.normal(0, 2 / stretch, len(self.minerals)).tolist()

    def grow(
        self,
        minerals: np.ndarray,
        places: np.ndarray,
        radius: float | np.ndarray,
        elongation: float,
        spread: float = np.pi,
        facets: float = 1.0,
    ) -> None:
        """Grow grains over the fabric until they meet; `facets` runs from 0 (round) to 1."""
        arrival = np.full((self.side, self.side), np.inf, np.float32)
        for (x, y), size in zip(
            places.tolist(), np.broadcast_to(radius, len(places)).tolist(), strict=True
        ):
            aspect = elongation ** self.random.uniform(0.3, 0.65)
            direction = self.random.normal(0, spread)
            reach = 1.3 * size * aspect
            window = tuple(slice(max(int(at - reach), 0), int(at + reach) + 1) for at in (y, x))
            east, south = self.x[window] - x, self.y[window] - y
            along = east * math.cos(direction) + south * math.sin(direction)
            across = south * math.cos(direction) - east * math.sin(direction)
            distance = self._outline(along / (size * aspect), across * aspect / size, facets)
            time = distance + 2 * facets * self.random.random()
            won = (distance < 1) & (time < arrival[window])
            arrival[window][won] = time[won]
            self.grain[window][won] = len(self.minerals)
            self.directions.append(direction)
            self.minerals.append(minerals[self.random.integers(len(minerals))])

    def _outline(self, along: np.ndarray, across: np.ndarray, facets: float) -> np.ndarray:
        """Measure distance from a grain's centre so that it is 1 on a box with its corners cut."""
        first, second, skew = self.random.uniform(0.4, 0.85, 3).tolist()
        prism = np.maximum(abs(across), abs(along + (skew - 0.6) * across))
        corners = np.maximum(first * abs(along + across + skew - 0.6), second * abs(along - across))
        return facets * np.maximum(prism, corners) + (1 - facets) * np.sqrt(along**2 + across**2)

    def sizes(self, places: np.ndarray, radius: float, sorting: float = 0.35) -> np.ndarray:
        """Draw a log-normal radius for each place."""
        return radius * self.random.lognormal(0, sorting, len(places))

    def roughen(self, amount: float, scale: float) -> None:
        """Make the boundaries irregular, as suturing and abrasion do."""
        east, south = (amount * (self.noise(scale) + 0.4 * self.noise(scale / 3)) for _ in range(2))
        self._resample(self.x + east, self.y + south)

    def fold(self, uplift: np.ndarray) -> None:
        """Raise each pixel by `uplift`, and tilt each grain to the slope that it ends up on."""
        self._resample(self.x, self.y + uplift)
        tilt = np.zeros(len(self.directions))
        grain, slope = self.grain.astype(int).ravel(), np.gradient(uplift, axis=1).ravel()
        tilt[: grain.max() + 1] = np.bincount(grain, slope) / np.bincount(grain).clip(1)
        self.directions = (self.directions - np.arctan(tilt)).tolist()

    def _resample(self, x: np.ndarray, y: np.ndarray) -> None:
        self.grain[:] = cv2.remap(self.grain, x, y, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)


def _igneous(fabric: _Fabric, radius: float) -> None:
    """Crystallise feldspar laths and mafic minerals, sometimes around phenocrysts."""
    random, porphyritic = fabric.random, fabric.random.random() < 0.4
    radius = max(radius / 2, 5) if porphyritic else 1.2 * radius
    fabric.mosaic(fabric.mix(quartz=1.5, orthoclase=1, pyroxene=0.7, magnetite=0.1), radius)
    fabric.roughen(0.15 * radius, 1.5 * radius)
    mafic = fabric.mix(biotite=0.7, hornblende=0.5, pyroxene=0.8, muscovite=0.3, magnetite=0.2)
    places = fabric.scatter(random.uniform(0.05, 0.4), radius)
    fabric.grow(mafic, places, fabric.sizes(places, 0.8 * radius), 1.8)
    fabric.roughen(0.07 * radius, radius)
    places, flow = fabric.scatter(random.uniform(0.3, 0.8), radius), random.uniform(0.5, 3)
    laths = fabric.mix(plagioclase=8, orthoclase=1)
    fabric.grow(laths, places, fabric.sizes(places, 0.75 * radius), random.uniform(2.5, 7), flow)
    if porphyritic:
        places = fabric.scatter(random.uniform(0.1, 0.3), 30)
        fabric.grow(np.append(laths, mafic), places, fabric.sizes(places, 26), 2)


def _metamorphic(fabric: _Fabric, radius: float) -> None:
    """Stretch quartz, align micas in bands, and fold both, sometimes around porphyroblasts."""
    random, strain = fabric.random, fabric.random.uniform(0.15, 1)
    matrix = fabric.mix(quartz=4, plagioclase=1, orthoclase=1, calcite=0.3, magnetite=0.1)
    fabric.mosaic(matrix, 0.8 * radius, 1 + 2.5 * strain)
    fabric.roughen(0.1 * radius, radius)
    places = fabric.scatter(random.uniform(0.1, 0.55), 0.55 * radius)
    bands = fabric.noise(2 * radius)[places[:, 1].astype(int), 0]
    places = places[bands + random.normal(0, 0.8, len(places)) > -0.3]
    micas = fabric.mix(biotite=1, muscovite=1, hornblende=0.4, pyroxene=0.15)
    sizes = fabric.sizes(places, 0.62 * radius)
    fabric.grow(micas, places, sizes, 4 + 7 * strain, 0.42 - 0.36 * strain)
    blasts = fabric.scatter(0.1, 38)[: random.integers(3, 7) * (random.random() < 0.5)]
    sizes, fold = fabric.sizes(blasts, 28, 0.25), random.uniform(1, 9) * fabric.noise(110)
    for (x, y), size in zip(blasts.tolist(), sizes.tolist(), strict=True):
        east, south = (fabric.x - x) / size, (fabric.y - y) / size
        fold -= 0.85 * size * np.tanh(south) * np.exp(-(east**2) / 4 - south**2 / 14)
    fabric.fold(fold)
    fabric.grow(fabric.mix(garnet=1, orthoclase=0.4), blasts, sizes, 1.15, facets=0.8)


def _sedimentary(fabric: _Fabric, radius: float) -> None:
    """Pack abraded grains, largest first, in cement, clay and pores."""
    random = fabric.random
    cement = fabric.mix(calcite=0.8, clay=0.7, quartz=0.3, muscovite=0.15, pore=0.5)
    if random.random() < 0.25:
        cement = np.where(cement == "pore", "dyed pore", cement)
    fabric.mosaic(cement, random.uniform(3, 12))
    places = fabric.scatter(5, radius)
    sizes = np.sort(fabric.sizes(places, 0.8 * radius, random.uniform(0.2, 0.45)))[::-1]
    packing, free = random.uniform(0.75, 0.98), np.ones(len(places), bool)
    centres = places[:, 0] + 1j * places[:, 1]
    for index, size in enumerate(sizes):
        if free[index]:
            later = slice(index + 1, None)
            free[later] &= abs(centres[later] - centres[index]) > packing * (sizes[later] + size)
    sand = fabric.mix(quartz=5, orthoclase=1, plagioclase=0.8, clay=0.5, calcite=0.4, pyroxene=0.3)
    sand = np.append(sand, fabric.mix(biotite=1, muscovite=1, hornblende=1, magnetite=1)[:20])
    bedding, angularity = random.uniform(0.5, 3), random.uniform(0.1, 0.7)
    fabric.grow(sand, places[free], sizes[free], random.uniform(1.3, 1.9), bedding, angularity)
    fabric.roughen(0.09 * radius, 1.3 * radius)


class _Slice:
    """A fabric ground thin: the optical properties of each of its pixels."""

    def __init__(self, fabric: _Fabric) -> None:
        self.fabric, self.random = fabric, fabric.random
        self.grain = fabric.grain.astype(np.intp)
        self.direction = np.array(fabric.directions, np.float32)[self.grain]
        self.across = fabric.y * np.cos(self.direction) - fabric.x * np.sin(self.direction)
        codes = {name: code for code, name in enumerate(MINERALS)}
        self.mineral = np.array([codes[name] for name in fabric.minerals])[self.grain]
        boundary = cv2.morphologyEx(fabric.grain, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
        self.edge = cv2.GaussianBlur(boundary.astype(np.float32), (0, 0), 0.5)
        self.speckle = fabric.noise(1.7)
        weathering = self.random.uniform(0.3, 1.3) * (1 + 0.6 * fabric.noise(14)).clip(0)
        self.turbidity = self.lookup("turbidity") * weathering * self.draw(0.4, 1.4)

    def lookup(self, name: str) -> np.ndarray:
        """Map one property of the minerals."""
        values = np.array([getattr(mineral, name) for mineral in MINERALS.values()], np.float32)
        return values.take(self.mineral, axis=0)

    def draw(self, low: float, high: float) -> np.ndarray:
        """Map a number drawn afresh for each grain."""
        values = self.random.uniform(low, high, len(self.fabric.minerals))
        return values.astype(np.float32)[self.grain]

    def lamellae(self, spacing: float) -> np.ndarray:
        """Map uneven stripes, from -1 to 1, that follow the length of each grain."""
        phase = self.across * self.draw(3, 9) / spacing + self.draw(0, 100)
        return (np.sin(phase) + np.sin(0.37 * phase)) / 2

    def extinction(self) -> np.ndarray:
        """Map the vibration direction in degrees, with twins and undulose extinction."""
        twinned = (_NAMES == "plagioclase")[self.mineral]
        twin = np.where(twinned, (4 * self.lamellae(7) + self.draw(-1, 1)).clip(-1, 1), 1)
        oblique = self.lookup("obliquity") * self.draw(0.2, 1) * np.sign(self.draw(-1, 1)) * twin
        undulose = self.random.uniform(2, 8) * self.fabric.noise(22) * self.draw(-1, 1)
        flakes = 40 * self.speckle * (_NAMES == "clay")[self.mineral]
        return np.degrees(self.direction) + oblique + undulose + flakes

    def retardation(self) -> np.ndarray:
        """Map the retardation in nanometres. Grains wedge out at their edges, giving fringes."""
        thickness = self.random.uniform(24e3, 36e3) * (1 + 0.025 * self.fabric.noise(9))
        wedge = 1 - 0.45 * cv2.GaussianBlur(self.edge, (0, 0), 1.3) + 0.02 * self.speckle
        return thickness * wedge * self.lookup("birefringence") * (1 - 0.75 * self.draw(0, 1) ** 2)

    def clarity(self) -> np.ndarray:
        """Map the light left by relief, cleavage, cracks, dust and inclusions."""
        noise, relief = self.fabric.noise, self.lookup("relief")
        rim = cv2.dilate(relief, np.ones((3, 3), np.uint8)) * self.edge * (1.7 + 0.6 * noise(6))
        cleavage = self.lookup("cleavage") * (self.lamellae(4) + 0.2 * noise(8) > 0.55)
        fracture = np.exp(-((22 * (noise(30) + 0.06 * noise(5) + self.draw(-1, 1))) ** 2))
        cracks = (0.4 + relief) * fracture * (noise(25) + 2 * relief > 0.7)
        dust = (0.45 * self.turbidity + 0.12 * relief) * (self.speckle + 0.7).clip(0) ** 1.5
        inclusions = 3 * (noise(3) + 0.4 * noise(30) - self.random.uniform(1.7, 2.5)).clip(0)
        return np.exp(-(rim.clip(0) + 1.3 * cleavage + cracks + dust + inclusions))

    def sericite(self) -> np.ndarray:
        """Map the light from tiny flakes in cloudy grains and on edges, which never goes dark."""
        flakes = (self.fabric.noise(2) + self.turbidity - 1.1).clip(0) * self.turbidity
        return (0.2 * flakes + 0.04 * self.edge) * (self.lookup("birefringence") > 0)


class Section:
    """One synthetic specimen on the stage of a polarising microscope.

    Parameters
    ----------
    rock
        One of `CLASSES`.
    seed
        Picks the specimen: its grains, minerals, thickness, lamp and exposure.
    size
        Height and width of its photographs, in pixels.

    Examples
    --------
    >>> Section("igneous", seed=1).photograph("XPL", angle=30).shape
    (288, 384, 3)
    """

    def __init__(self, rock: str, seed: int, size: tuple[int, int] = (288, 384)) -> None:
        if rock not in CLASSES:
            raise InputError(f"Unknown rock {rock!r}. Choose from: {', '.join(CLASSES)}.")
        if not _is_whole(seed, 0):
            raise InputError(f"Invalid seed {seed!r}. Give a whole number, 0 or more.")
        if np.shape(size) != (2,) or not all(_is_whole(length, 16) for length in size):
            raise InputError(
                f"Invalid size {size!r}. Give (height, width), each 16 pixels or more."
            )
        self.rock, self.seed, self.size = rock, seed, size
        random = np.random.default_rng([CLASSES.index(rock), seed])
        # The square spans the photograph's diagonal, so that no turn leaves a corner empty.
        fabric = _Fabric(math.ceil(math.hypot(*size)) + 4, random)
        build = (_igneous, _metamorphic, _sedimentary)[CLASSES.index(rock)]
        build(fabric, 8 * 3 ** random.random())
        fabric.roughen(0.35, 7)
        self._mount(_Slice(fabric), random)

    def _mount(self, thin: _Slice, random: np.random.Generator) -> None:
        """Work out everything about the specimen and microscope that the stage does not change."""
        iron = np.array([0.3, 0.8, 1.6], np.float32) * random.uniform(0, 0.5)
        stain = np.exp(-iron * thin.turbidity[..., None])
        self._body = thin.lookup("tint") * thin.clarity()[..., None] * stain
        self._absorbed = 1 - thin.lookup("pleochroism")
        self._extinction = thin.extinction()
        self._interference = 0.85 * interference_colour(thin.retardation()) + 0.03
        self._scattered = thin.sericite()[..., None] * np.array([1, 0.85, 0.6], np.float32) + 0.012
        self._interference *= thin.lookup("birefringence")[..., None] > 0
        self._azimuth, self._blur = random.uniform(0, 360), random.uniform(0.5, 0.85)
        warmth, green = random.normal(0, 0.12), random.normal(0, 0.025)
        y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in self.size), indexing="ij")
        vignette = 1 - random.uniform(0.03, 0.18) * (x**2 + y**2)
        self._lamp = (vignette[..., None] * np.exp([warmth, green, -warmth])).astype(np.float32)
        self._exposure = {"PPL": random.uniform(0.55, 1.05), "XPL": random.uniform(0.9, 1.9)}

    def photograph(self, light: str = "XPL", angle: float = 0.0) -> np.ndarray:
        """Photograph the section. The same arguments always give the same pixels.

        Parameters
        ----------
        light
            "PPL" for plane-polarised light, "XPL" for crossed polars.
        angle
            How far the stage is turned, anticlockwise, in degrees.

        Returns
        -------
        numpy.ndarray
            `uint8` RGB pixels, height by width.
        """
        if light not in LIGHTS:
            raise InputError(f"Unknown light {light!r}. Choose from: {', '.join(LIGHTS)}.")
        if not isinstance(angle, Real) or not math.isfinite(angle):
            raise InputError(f"Invalid angle {angle!r}. Give a finite number of degrees.")
        turn = float(angle) % 360 + self._azimuth
        view = self._turn(self._illuminate(light, turn), turn)
        view = cv2.GaussianBlur(view, (0, 0), self._blur) * self._lamp * self._exposure[light]
        random = np.random.default_rng([self.seed, LIGHTS.index(light), round(1000 * turn)])
        noise = 2 * random.standard_normal((*self.size, 1), dtype=np.float32)
        return (255 * view ** (1 / 1.9) + noise).clip(0, 255).astype(np.uint8)

    def _illuminate(self, light: str, turn: float) -> np.ndarray:
        """Compute the light leaving each point. The polariser lies east-west."""
        angle = (self._extinction - turn)[..., None]
        body = self._body * (1 - self._absorbed * np.cos(angle * (np.pi / 180)) ** 2)
        if light == "PPL":
            return body
        return body * (self._interference * transmission(angle) + self._scattered)

    def _turn(self, square: np.ndarray, turn: float) -> np.ndarray:
        """Rotate the square about its centre and crop it to the camera's frame."""
        (height, width), centre = self.size, (len(square) - 1) / 2
        matrix = cv2.getRotationMatrix2D((centre, centre), turn, 1)
        matrix[:, 2] += (np.array([width, height]) - 1) / 2 - centre
        return cv2.warpAffine(square, matrix, (width, height))


def _is_whole(value: object, least: int) -> bool:
    return isinstance(value, int | np.integer) and int(value) >= least
