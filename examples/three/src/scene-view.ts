/** The three.js scene. As in aoicast, x and y lie on the ground and z is up. */
import type { Position } from 'aoicast';
import * as three from 'three';
import { Terrain } from './terrain.ts';

const SKY = '#b9dcf5';
const CAMERA_DISTANCE = 15;
const MAX_FRAME_SECONDS = 0.25;

/** A paper plane that points along x: two wings, and a keel. */
// prettier-ignore
const GLIDER = new three.BufferGeometry().setFromPoints([
  [3, 0, 0], [-2, 2.6, 0.7], [-1.4, 0, 0],
  [3, 0, 0], [-1.4, 0, 0], [-2, -2.6, 0.7],
  [3, 0, 0], [-1.8, 0, -1], [-1.4, 0, 0],
].map((corner) => new three.Vector3(...corner)));

export class SceneView {
  private readonly scene = new three.Scene();
  private readonly camera = new three.PerspectiveCamera(60);
  private readonly renderer: three.WebGLRenderer;
  private readonly terrain: Terrain;
  private readonly gliders = new Map<string, three.Mesh<three.BufferGeometry, three.Material>>();

  constructor(canvas: HTMLCanvasElement, viewDistance: number) {
    const { scene, camera } = this;
    this.renderer = new three.WebGLRenderer({ canvas, antialias: true });
    this.terrain = new Terrain(viewDistance);
    const sun = new three.DirectionalLight('#fff3d6', 2);
    sun.position.set(-1, 2, 2);
    scene.add(this.terrain.mesh, sun, new three.AmbientLight(SKY, 1.3));
    scene.background = new three.Color(SKY);
    scene.fog = new three.Fog(SKY, viewDistance / 3, viewDistance);
    camera.up.set(0, 0, 1);

    new ResizeObserver(() => {
      this.renderer.setDrawingBufferSize(canvas.clientWidth, canvas.clientHeight, devicePixelRatio);
      camera.aspect = canvas.clientWidth / canvas.clientHeight;
      camera.updateProjectionMatrix();
    }).observe(canvas);
  }

  add(id: string, hue: number): void {
    const color = new three.Color().setHSL(hue, 0.9, 0.5);
    const material = new three.MeshLambertMaterial({ color, flatShading: true, side: three.DoubleSide });
    const glider = new three.Mesh(GLIDER, material);
    this.gliders.set(id, glider);
    this.scene.add(glider);
  }

  remove(id: string): void {
    this.gliders.get(id)?.removeFromParent().material.dispose();
    this.gliders.delete(id);
  }

  setPosition(id: string, { x, y, z = 0, heading = 0 }: Position): void {
    const glider = this.gliders.get(id);
    glider?.position.set(x, y, z);
    glider?.rotation.set(0, 0, heading);
  }

  follow({ x, y, z = 0, heading = 0 }: Position): void {
    const { camera } = this;
    camera.position.set(
      x - CAMERA_DISTANCE * Math.cos(heading),
      y - CAMERA_DISTANCE * Math.sin(heading),
      z + 7,
    );
    camera.lookAt(x, y, z + 2);
    this.terrain.centreOn(x, y);
  }

  animate(update: (seconds: number) => void): void {
    let lastMs: number | undefined;
    this.renderer.setAnimationLoop((nowMs) => {
      update(Math.min((nowMs - (lastMs ?? nowMs)) / 1000, MAX_FRAME_SECONDS));
      lastMs = nowMs;
      this.renderer.render(this.scene, this.camera);
    });
  }
}
