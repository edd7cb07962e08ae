;;; collatz.el --- the longest Collatz chain below a limit  -*- lexical-binding: t -*-

(defun chain-length (n)
  (let ((steps 1))
    (while (> n 1)
      (setq n (if (zerop (logand n 1)) (/ n 2) (1+ (* 3 n)))
            steps (1+ steps)))
    steps))

(let ((limit (string-to-number (or (pop argv) "1000000")))
      (best 1)
      (best-length 1))
  (dotimes (n limit)
    (let ((length (chain-length n)))
      (when (> length best-length)
        (setq best n best-length length))))
  (princ (format "%d starts the longest chain below %d: %d numbers\n" best limit best-length)))
