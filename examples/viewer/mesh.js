// Marching cubes on the field of solid.onnx, with the table of cases that three.js ships.
import { triTable } from "three/addons/objects/MarchingCubes.js";

// The table's numbering of a cube's corners, and of its edges as pairs of those.
const CORNERS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
const EDGES = [[0, 1], [1, 2], [3, 2], [0, 3], [4, 5], [5, 6], [7, 6], [4, 7], [0, 4], [1, 5], [2, 6], [3, 7]];
// Vertices keep this share of a cell from the nodes, so that no two coincide.
const CLEARANCE = 0.01;

// Returns the vertices as x, y, z, ..., in the box's own precision, and the triangles' corners.
export function meshOf({ field, side, box }) {
  const strides = [side * side, side, 1];
  const offsets = CORNERS.map(([x, y, z]) => (x * side + y) * side + z);
  const [points, faces, known] = [[], [], new Map()];

  function vertexBetween(low, high) {
    const along = strides.indexOf(high - low);
    const edge = 3 * low + along;
    if (!known.has(edge)) {
      known.set(edge, known.size);
      const crossing = field[low] / (field[low] - field[high]);
      const place = strides.map((stride) => Math.floor(low / stride) % side);
      place[along] += Math.min(Math.max(crossing, CLEARANCE), 1 - CLEARANCE);
      points.push(...place.map((cells, k) => box[k] + ((box[3 + k] - box[k]) * cells) / (side - 1)));
    }
    return known.get(edge);
  }

  // The field is negative on every face of its box, so cubes that wrap around one are empty.
  for (let node = 0; node + offsets[6] < field.length; node++) {
    let outside = 0;
    for (let corner = 0; corner < 8; corner++) {
      if (field[node + offsets[corner]] <= 0) outside |= 1 << corner;
    }
    for (let entry = 16 * outside; triTable[entry] >= 0; entry++) {
      faces.push(vertexBetween(...EDGES[triTable[entry]].map((corner) => node + offsets[corner])));
    }
  }
  return { points: box.constructor.from(points), faces: Uint32Array.from(faces) };
}
