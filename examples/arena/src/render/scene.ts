/** Draws the layers, from the back to the front. */
import { getUnitsFlown } from '../bullets.ts';
import { moveAlong, ORIGIN } from '../geometry.ts';
import type { Player } from '../player.ts';
import { SHIP_RADIUS } from '../rules.ts';
import { drawBackdrop } from './backdrop.ts';
import { Camera } from './camera.ts';
import { Effects } from './effects.ts';
import { drawCoin, drawHunter } from './entities.ts';
import { type Canvas, getColour, getContext, fitToScreen, INK, stroke, tracePath } from './paint.ts';
import { drawShip } from './ships.ts';
import { Sky } from './sky.ts';
import { Sprite, createSpriteCache } from './sprite.ts';

const TRACER_RADIUS = 14;
/** Something this far off screen may still reach into it, with its name or its wake. */
const MARGIN = 120;
const MIN_TEXT_PIXELS = 10;

const getTracerSprite = createSpriteCache(
  (hue: number) =>
    new Sprite(TRACER_RADIUS, (canvas) => {
      tracePath(canvas, [moveAlong(ORIGIN, Math.PI, 9), moveAlong(ORIGIN, 0, 9)]);
      stroke(canvas, getColour(hue, 0.25), 9);
      stroke(canvas, getColour(hue), 4.5);
      stroke(canvas, INK, 2);
    }),
);

export class Scene {
  private readonly element: HTMLCanvasElement;
  private readonly player: Player;
  readonly camera = new Camera();
  readonly effects = new Effects();
  private readonly sky = new Sky();
  private readonly canvas: Canvas;

  constructor(element: HTMLCanvasElement, player: Player) {
    this.element = element;
    this.player = player;
    this.canvas = getContext(element, { alpha: false });
    player.network.entities.onAOIEvent('leave', ({ entity, reason }) => {
      const isCoin = entity.kind === 'coin';
      if (reason !== 'range') this.effects.addBurst(entity.position, isCoin ? 85 : 15, isCoin ? 6 : 30);
    });
  }

  draw(dtMs: number): void {
    const { canvas, camera, player } = this;
    // A frame around the page may have no size yet.
    if (this.element.clientWidth * this.element.clientHeight === 0) return;
    const nowMs = performance.now();
    this.startFrame(dtMs);
    drawBackdrop(canvas, camera);
    this.drawEntities(nowMs);
    this.drawBullets();
    // The player's ship is the first, and is drawn on top.
    const ships = player.network.getShips().filter(({ position }) => camera.isInView(position, MARGIN));
    for (const ship of ships.reverse()) drawShip(canvas, ship, ship === player.world, nowMs);
    this.effects.draw(canvas, ships, nowMs);
  }

  private startFrame(dtMs: number): void {
    const { canvas, camera, element } = this;
    fitToScreen(element);
    camera.follow(this.player.world.position, element, dtMs);

    const density = element.width / camera.width;
    const scale = density * camera.pixelsPerUnit;
    canvas.resetTransform();
    this.sky.draw(canvas, camera, scale);

    const { x, y } = camera.toScreen(ORIGIN);
    canvas.setTransform(scale, 0, 0, scale, density * x, density * y);
    canvas.font = `600 ${Math.round(Math.max(12, MIN_TEXT_PIXELS / camera.pixelsPerUnit))}px system-ui, sans-serif`;
    canvas.textAlign = 'center';
    canvas.textBaseline = 'middle';
    canvas.lineCap = 'round';
  }

  private drawEntities(nowMs: number): void {
    const { canvas, camera, player } = this;
    for (const entity of player.network.entities.nearby.values()) {
      if (!camera.isInView(entity.position, MARGIN)) continue;
      if (entity.kind === 'hunter') drawHunter(canvas, entity, player.getShip(entity.owner), nowMs);
      // A coin disappears on touch, without waiting for the result of the claim.
      else if (!player.claims.has(entity.id)) drawCoin(canvas, entity, nowMs);
    }
  }

  private drawBullets(): void {
    const { world, bullets } = this.player;
    const nowMs = world.now();
    for (const bullet of bullets.inFlight) {
      const { shot, shooter } = bullet;
      const position = moveAlong(shot, shot.angle, Math.max(getUnitsFlown(bullet, nowMs), SHIP_RADIUS));
      getTracerSprite(shooter.state.hue).draw(this.canvas, position, shot.angle);
    }
  }
}
