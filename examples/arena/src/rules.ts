/** The numbers that every player, person or bot, goes by. */
export const AOI_RADIUS = 700;

export const SHIP_RADIUS = 17;
export const SHIP_UNITS_PER_MS = 0.19;
export const MAX_HP = 5;
export const RESPAWN_MS = 3_000;
/** A ship that has just appeared cannot be hurt. */
export const SHIELD_MS = 3_000;

export const BULLET_UNITS_PER_MS = 0.7;
/** Well inside the AOI, so that every ship that a bullet can hit has received its shot. */
export const BULLET_RANGE = 480;
export const RELOAD_MS = 220;

export const COIN_REACH = 36;
export const COIN_RETURN_MS = 8_000;

export const HUNTER_RADIUS = 22;
export const HUNTER_UNITS_PER_MS = 0.12;
export const HUNTER_HP = 6;
export const HUNTER_SIGHT = 420;
export const HUNTER_RETURN_MS = 15_000;
export const BITE_INTERVAL_MS = 900;

export const POINTS = { coin: 1, hunter: 3, ship: 5 };

export const MAX_NAME_LENGTH = 20;
export const MAX_CHAT_LENGTH = 100;
