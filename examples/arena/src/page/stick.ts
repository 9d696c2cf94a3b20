/** A thumb stick that appears wherever a finger lands. */
import { moveAlong, getBearing, getDistance, ORIGIN, type Point } from '../geometry.ts';

const TRAVEL_PIXELS = 44;

export class Stick {
  private readonly element: HTMLElement;
  /** No longer than 1. */
  tilt = ORIGIN;
  private grip: (Point & { pointerId: number }) | undefined;

  constructor(element: HTMLElement) {
    this.element = element;
    addEventListener('pointermove', (event) => this.drag(event));
    addEventListener('pointerup', (event) => this.release(event));
    addEventListener('pointercancel', (event) => this.release(event));
  }

  get isTilted(): boolean {
    return getDistance(ORIGIN, this.tilt) > 0.25;
  }

  grab({ pointerId, x, y }: PointerEvent): void {
    if (this.grip) return;
    this.grip = { pointerId, x, y };
    this.element.style.cssText = `left: ${x}px; top: ${y}px; opacity: 1`;
  }

  private drag(event: PointerEvent): void {
    const { grip } = this;
    if (grip?.pointerId !== event.pointerId) return;
    this.tilt = moveAlong(
      ORIGIN,
      getBearing(grip, event),
      Math.min(getDistance(grip, event) / TRAVEL_PIXELS, 1),
    );
    const { x, y } = this.tilt;
    this.element.style.setProperty('--tilt', `${x * TRAVEL_PIXELS}px ${y * TRAVEL_PIXELS}px`);
  }

  private release({ pointerId }: PointerEvent): void {
    if (this.grip?.pointerId !== pointerId) return;
    this.grip = undefined;
    this.tilt = ORIGIN;
    this.element.style.cssText = '';
  }
}
