// Shows a cloud as lit balls, or a mesh, that the mouse can turn.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

// The coordinates that take the place of x, y and z, so that the up axis points up.
const UPRIGHT = { x: [2, 0, 1], y: [0, 1, 2], z: [1, 2, 0] };
const LOW = new THREE.Color("#4682e6");
const HIGH = new THREE.Color("#ffb469");
// How near and how far the camera may go. A shape's diagonal is 1.
const ZOOM = { minDistance: 0.7, maxDistance: 5 };

export class Stage {
  #scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(30);
  #renderer;
  #controls;
  #shape;

  constructor(canvas) {
    try {
      this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
    } catch (cause) {
      throw new Error("This browser has no WebGL 2. Turn on its graphics acceleration, or use another.", { cause });
    }
    this.#renderer.setPixelRatio(devicePixelRatio);
    this.#camera.position.set(1.1, 0.9, 1.6);
    const lamp = new THREE.DirectionalLight("white", 1.8);
    lamp.position.set(-1, 2, 1);
    this.#scene.add(this.#camera.add(lamp), new THREE.HemisphereLight("white", "#555", 1.6));
    this.#controls = Object.assign(new OrbitControls(this.#camera, canvas), ZOOM);
    this.#controls.addEventListener("change", () => this.#draw());
    new ResizeObserver(() => this.#fit(canvas)).observe(canvas);
  }

  show({ points: coordinates, faces }, up) {
    const points = Array.from(
      { length: coordinates.length / 3 },
      (_, row) => new THREE.Vector3(...UPRIGHT[up].map((axis) => coordinates[3 * row + axis])),
    );
    const box = new THREE.Box3().setFromPoints(points);
    const centre = box.getCenter(new THREE.Vector3());
    const sides = box.getSize(new THREE.Vector3());
    const colours = points.map(({ y }) => LOW.clone().lerp(HIGH, (y - box.min.y) / sides.y || 0));
    for (const point of points) point.sub(centre).divideScalar(sides.length() || 1);
    this.#replace(faces ? surfaceOf(points, colours, faces) : ballsOf(points, colours));
  }

  clear() {
    this.#replace(undefined);
  }

  reset() {
    this.#controls.reset();
    this.#fit(this.#renderer.domElement);
  }

  #replace(shape) {
    const old = this.#shape?.removeFromParent();
    this.#shape = shape;
    if (shape) this.#scene.add(shape);
    this.#draw();
    old?.geometry.dispose();
    if (old?.isInstancedMesh) old.dispose();
  }

  #fit({ clientWidth: width, clientHeight: height }) {
    this.#renderer.setSize(width, height, false);
    Object.assign(this.#camera, { aspect: width / height, zoom: Math.min(width / height, 1) });
    this.#camera.updateProjectionMatrix();
    this.#draw();
  }

  #draw() {
    this.#renderer.render(this.#scene, this.#camera);
  }
}

const PLAIN = new THREE.MeshLambertMaterial();
const COLOURED = new THREE.MeshLambertMaterial({ vertexColors: true });

function ballsOf(points, colours) {
  const ball = new THREE.IcosahedronGeometry(Math.min(0.36 / Math.sqrt(points.length), 0.02), 1);
  const [balls, place] = [new THREE.InstancedMesh(ball, PLAIN, points.length), new THREE.Matrix4()];
  points.forEach((point, row) => {
    balls.setMatrixAt(row, place.setPosition(point));
    balls.setColorAt(row, colours[row]);
  });
  return balls;
}

function surfaceOf(points, colours, faces) {
  const surface = new THREE.BufferGeometry().setFromPoints(points);
  surface.setAttribute("color", new THREE.Float32BufferAttribute(colours.flatMap((x) => x.toArray()), 3));
  surface.setIndex(new THREE.BufferAttribute(faces, 1)).computeVertexNormals();
  return new THREE.Mesh(surface, COLOURED);
}
