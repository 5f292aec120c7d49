// @ts-check
// What all of the page's scripts use. They are joined into one, with page.js last.
'use strict';

/**
 * Text only ever enters the page through here or textContent, so no name can be markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, className = '', text = '') {
	const element = document.createElement(tag);

	if (className)
		element.className = className;
	element.textContent = text;
	return parent.appendChild(element);
}

/** @type {(parent: ParentNode, selector: string) => HTMLElement[]} */
const all = (parent, selector) => Array.from(parent.querySelectorAll(selector));

/** @type {(parent: ParentNode, selector: string) => string} */
const textOf = (parent, selector) => parent.querySelector(selector)?.textContent ?? '';

/**
 * A list of numbers that the page carries, cut into records of `size`.
 * @param {string | undefined} text
 * @param {number} size
 * @returns {number[][]}
 */
function records(text, size) {
	const numbers = text ? text.trim().split(' ').map(Number) : [];

	return Array.from({ length: numbers.length / size },
		(_, i) => numbers.slice(i * size, (i + 1) * size));
}

/** @type {(fraction: number) => string} */
const cssPercent = fraction => `${(100 * fraction).toFixed(3)}%`;

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(values: number[]) => number} */
const sum = values => values.reduce((a, b) => a + b, 0);

/** @type {(values: number[]) => number} */
const greatest = values => values.reduce((a, b) => Math.max(a, b), 0);

/**
 * To three digits, as in the tables, in the first of `units` that is large enough.
 * @param {number} value
 * @param {string[]} units each a thousand times the last
 * @returns {string}
 */
function inSteps(value, units) {
	let unit = 0;

	for (; unit + 1 < units.length && value >= 999.5; unit++)
		value /= 1000;
	return value ? (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3)) + units[unit] : '0';
}

/** @type {(ns: number) => string} */
const formatTime = ns =>
	ns >= 3600e9 ? inSteps(ns / 3600e9, ['h']) : inSteps(ns, ['ns', 'us', 'ms', 's']);

/** @type {(value: number) => string} */
const formatScaled = value => value >= 99999.5 ? inSteps(value, ['', ...'kMGTPE'])
	: Number.isInteger(value) ? String(value) : inSteps(value, ['']);

/** @type {(fraction: number) => string} */
const formatPercent = fraction =>
	fraction > 0 && fraction < 0.0005 ? '<0.1%' : `${(100 * fraction).toFixed(1)}%`;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/**
 * Runs the action for a key that is pressed alone, in place of the browser's.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
function onKeys(element, actions) {
	element.addEventListener('keydown', event => {
		if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey)
			return;
		event.preventDefault();
		actions[event.key]();
	});
}
