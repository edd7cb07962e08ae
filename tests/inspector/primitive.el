;;; -*- lexical-binding: t -*-
(defun <b>weigh</b> (items)
  (let ((weight 0))
    (dolist (item items weight)
      (setq weight (logxor weight item))
      (when (memq (- item) items) ; <-- here <script>document.title = "hacked"</script>
        (setq weight 0)))))

(princ (<b>weigh</b> (number-sequence 1 15000)))
