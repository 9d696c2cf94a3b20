/** Turns keys, the mouse and two thumbs into thrust, aim and a trigger. */
import { getBearing, ORIGIN, type Point } from '../geometry.ts';
import { isGameKey, getPanel } from './dom.ts';
import { Stick } from './stick.ts';

/** How long a ship takes to pick up speed. Others predict a smooth curve better than a jolt. */
const INERTIA_MS = 110;

export class Controls {
  private lastAim = -Math.PI / 2;
  /** By `code`, so that WASD is the same four keys on any layout. */
  private readonly pressedKeys = new Set<string>();
  /** Keeps a click that began and ended between two frames. */
  private wasTriggerPulled = false;
  private readonly smoothedThrust: Point = { x: 0, y: 0 };
  private readonly moveStick = new Stick(getPanel('move-stick'));
  private readonly fireStick = new Stick(getPanel('fire-stick'));

  constructor(canvas: HTMLCanvasElement) {
    addEventListener('keydown', (event) => isGameKey(event) && this.press(event.code));
    addEventListener('keyup', (event) => this.pressedKeys.delete(event.code));
    addEventListener('blur', () => this.pressedKeys.clear());
    addEventListener('pointermove', (event) => event.pointerType !== 'touch' && this.aimAt(event));
    addEventListener('pointerup', () => this.pressedKeys.delete('Pointer'));
    addEventListener('pointercancel', () => this.pressedKeys.delete('Pointer'));
    canvas.addEventListener('pointerdown', (event) => {
      if (event.pointerType === 'touch')
        return (event.x < innerWidth / 2 ? this.moveStick : this.fireStick).grab(event);
      this.aimAt(event);
      if (event.button === 0) this.press('Pointer');
    });
  }

  get aim(): number {
    const stick = [this.fireStick, this.moveStick].find(({ isTilted }) => isTilted);
    if (stick) this.lastAim = getBearing(ORIGIN, stick.tilt);
    return this.lastAim;
  }

  updateThrust(dtMs: number): Point {
    const { tilt } = this.moveStick;
    const x = tilt.x + this.getKeyValue('KeyD', 'ArrowRight') - this.getKeyValue('KeyA', 'ArrowLeft');
    const y = tilt.y + this.getKeyValue('KeyS', 'ArrowDown') - this.getKeyValue('KeyW', 'ArrowUp');
    const length = Math.max(Math.hypot(x, y), 1);
    const blend = 1 - Math.exp(-dtMs / INERTIA_MS);
    this.smoothedThrust.x += (x / length - this.smoothedThrust.x) * blend;
    this.smoothedThrust.y += (y / length - this.smoothedThrust.y) * blend;
    return this.smoothedThrust;
  }

  takeTrigger(): boolean {
    const firing =
      this.wasTriggerPulled || this.getKeyValue('Space', 'Pointer') > 0 || this.fireStick.isTilted;
    this.wasTriggerPulled = false;
    return firing;
  }

  private press(code: string): void {
    this.pressedKeys.add(code);
    this.wasTriggerPulled ||= code === 'Space' || code === 'Pointer';
  }

  /** The player's ship is in the middle of the screen. */
  private aimAt(pointer: Point): void {
    this.lastAim = getBearing({ x: innerWidth / 2, y: innerHeight / 2 }, pointer);
  }

  private getKeyValue(...codes: string[]): number {
    return Number(codes.some((code) => this.pressedKeys.has(code)));
  }
}
