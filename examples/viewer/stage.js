// Shows a cloud as lit balls that the mouse can turn.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

// The coordinates that take the place of x, y and z, so that the up axis points up.
const UPRIGHT = { x: [2, 0, 1], y: [0, 1, 2], z: [1, 2, 0] };
const LOW = new THREE.Color("#4682e6");
const HIGH = new THREE.Color("#ffb469");

export class Stage {
  #scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(30);
  #renderer;
  #balls;

  constructor(canvas) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.#renderer.setPixelRatio(devicePixelRatio);
    this.#camera.position.set(1.1, 0.9, 1.6);
    const lamp = new THREE.DirectionalLight("white", 1.8);
    lamp.position.set(-1, 2, 1);
    this.#scene.add(this.#camera.add(lamp), new THREE.HemisphereLight("white", "#555", 1.6));
    new OrbitControls(this.#camera, canvas).addEventListener("change", () => this.#draw());
    new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = canvas;
      this.#renderer.setSize(width, height, false);
      Object.assign(this.#camera, { aspect: width / height, zoom: Math.min(width / height, 1) });
      this.#camera.updateProjectionMatrix();
      this.#draw();
    }).observe(canvas);
  }

  show(coordinates, up) {
    const points = Array.from(
      { length: coordinates.length / 3 },
      (_, row) => new THREE.Vector3(...UPRIGHT[up].map((axis) => coordinates[3 * row + axis])),
    );
    const box = new THREE.Box3().setFromPoints(points);
    const centre = box.getCenter(new THREE.Vector3());
    const sides = box.getSize(new THREE.Vector3());
    if (this.#balls?.count !== points.length) this.#makeBalls(points.length);
    const [place, colour] = [new THREE.Matrix4(), new THREE.Color()];
    points.forEach((point, row) => {
      this.#balls.setColorAt(row, colour.lerpColors(LOW, HIGH, (point.y - box.min.y) / sides.y || 0));
      this.#balls.setMatrixAt(row, place.setPosition(point.sub(centre).divideScalar(sides.length() || 1)));
    });
    this.#balls.instanceMatrix.needsUpdate = this.#balls.instanceColor.needsUpdate = true;
    this.#draw();
  }

  #makeBalls(count) {
    this.#balls?.removeFromParent().dispose();
    const ball = new THREE.IcosahedronGeometry(Math.min(0.36 / Math.sqrt(count), 0.02), 1);
    this.#balls = new THREE.InstancedMesh(ball, new THREE.MeshLambertMaterial(), count);
    this.#balls.frustumCulled = false;
    this.#scene.add(this.#balls);
  }

  #draw() {
    this.#renderer.render(this.#scene, this.#camera);
  }
}
