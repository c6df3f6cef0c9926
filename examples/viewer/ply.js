// A cloud, or with `faces` a mesh, in the points' own precision, which survey coordinates need.
export function plyOf({ points, faces }) {
  const type = points instanceof Float64Array ? "double" : "float";
  const header = [
    "ply",
    "format binary_little_endian 1.0",
    `element vertex ${points.length / 3}`,
    ...["x", "y", "z"].map((axis) => `property ${type} ${axis}`),
    ...(faces ? [`element face ${faces.length / 3}`, "property list uchar uint vertex_indices"] : []),
    "end_header\n",
  ];
  return new Blob([header.join("\n"), points, ...(faces ? [rowsOf(faces)] : [])]);
}

// Each is a byte for the number of corners, and then the three.
function rowsOf(faces) {
  const [rows, corners] = [new Uint8Array((faces.length / 3) * 13), new Uint8Array(faces.buffer)];
  for (let face = 0; face < faces.length / 3; face++) {
    rows[13 * face] = 3;
    rows.set(corners.subarray(12 * face, 12 * face + 12), 13 * face + 1);
  }
  return rows;
}
