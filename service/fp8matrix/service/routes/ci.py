"""Webhooks, and the checks that they start."""

from fastapi import APIRouter

router = APIRouter()
